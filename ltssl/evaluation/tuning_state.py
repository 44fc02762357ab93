"""The file in which fine-tuning keeps its progress, so that the same command goes on after a stop."""

import time
from pathlib import Path
from typing import Any

from torch import nn
from torch.optim import Optimizer

from ltssl.errors import UserError
from ltssl.evaluation.cache import weights_digest
from ltssl.formats.nested import digest
from ltssl.formats.tensors import read_tensors, write_tensors
from ltssl.formats.upgrade import header, upgraded
from ltssl.logs import log, warn_once
from ltssl.optim import load_state

_PATIENCE = 50  # train this many times as long as a save takes before the next


class TuningState:
    """The file's name stands for the starting weights and the `settings`, so no other job finds it."""

    def __init__(self, folder: Path, backbone: nn.Module, settings: Any) -> None:
        self.path = folder / f"unfinished-{digest([weights_digest(backbone), settings])[:8]}.pth"
        self._due = 0.0

    def restore(self, model: nn.Module, optimizer: Optimizer, scale: nn.Module) -> int:
        """The number of epochs that were done before."""
        if not self.path.exists():
            return 0
        try:
            saved = read_tensors(self.path)
        except UserError:
            log.warning(f"{self.path} is damaged, so fine-tuning starts again.")
            return 0
        saved = upgraded(saved, "finetuning", self.path)
        model.load_state_dict(saved["state_dict"])
        load_state(optimizer, saved["optimizer"])
        if saved["loss_scale"] is not None:
            scale.load_state_dict(saved["loss_scale"])
        log.info(f"Fine-tuning resumes after epoch {saved['epoch']}.")
        return saved["epoch"]

    def save(self, model: nn.Module, optimizer: Optimizer, scale: nn.Module, epoch: int, last: bool) -> None:
        """Save the progress if that is due. A failure only warns, since the work can go on."""
        if (started := time.monotonic()) < self._due and not last:
            return
        content = {
            **header("finetuning"),
            "epoch": epoch,
            "state_dict": model.state_dict(),
            "optimizer": optimizer.state_dict()["state"],
            "loss_scale": scale.state_dict() if scale.enabled else None,
        }
        try:
            write_tensors(content, self.path)
        except OSError as error:
            warn_once(
                f"Cannot write {self.path}: {error.strerror}. If fine-tuning stops now, it cannot resume."
            )
        self._due = time.monotonic() + _PATIENCE * (time.monotonic() - started)
