"""A run's folder: what lies where, and who may write there."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from ltssl.config import Config, dump
from ltssl.device import on_first_rank
from ltssl.errors import UserError
from ltssl.files import atomic, write_text
from ltssl.results import Record
from ltssl.results.stored.nested import digest

_HEADER = "# Written by ltssl: every setting of this run.\n"
_EMBEDDING_VERSION = 1


class Busy(UserError):
    """Another process is writing to the folder."""


class RunFolder:
    """Nothing in it names the folder itself, so it may be moved or copied."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self.config = self.path / "config.py"
        self.checkpoint = self.path / "checkpoint.pth"
        self.log = self.path / "train.log"
        self.history = self.path / "history.json"
        self.embedding = self.path / "embedding.npz"
        self.result = self.path / "result.json"
        self.evaluations = self.path / "evaluations"

    @classmethod
    def default(cls, config: Mapping[str, Any]) -> "RunFolder":
        return cls(Path("work_dirs") / config["name"].replace("/", "_") / f"seed{config['seed']}")

    def path_by_hashes(self, record: Record) -> Path:
        """A place in `evaluations` that no record of another protocol, recipe or seed takes."""
        mark = digest([record["hashes"], record["config"]["seed"]])[:8]
        return self.evaluations / f"{record['evaluator']['name']}-{mark}.json"

    def check_usable(self, resume: bool) -> None:
        """Refuse to replace anything of the user's."""
        if self.checkpoint.exists():
            if not resume:
                raise UserError(
                    f"{self.path} already holds a run. Pass --resume to go on with it, or another --work-dir."
                )
        elif self.result.exists():
            raise UserError(
                f"{self.path} holds a result but no checkpoint to resume. Pass another --work-dir."
            )
        elif self.config.exists() and not self.config.read_bytes().startswith(_HEADER.encode()):
            raise UserError(f"The run would replace your {self.config}. Pass another --work-dir.")

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Report a failed write in plain words."""
        try:
            yield
        except OSError as error:
            kept = " The last checkpoint is intact, for --resume." if self.checkpoint.exists() else ""
            raise UserError(
                f"Cannot write to {self.path}: {error.strerror or error}. "
                f"Free some space, or use another --work-dir.{kept}"
            ) from None

    @contextmanager
    def locked(self, wait: bool = False) -> Iterator[None]:
        """Be the only writer. The lock dies with its process, and may be taken again within it."""

        def take() -> None:
            with self.writing():
                self.path.mkdir(parents=True, exist_ok=True)
                lock = FileLock(self.path.absolute() / ".lock", is_singleton=True)
                try:
                    held.enter_context(lock.acquire(blocking=wait))
                except Timeout:
                    raise Busy(
                        f"Another process is training in {self.path}. Wait for it, or stop it."
                    ) from None
                for leftover in self.path.glob(".*.partial"):
                    leftover.unlink()

        with ExitStack() as held:
            on_first_rank(take)
            yield

    def write_config(self, config: Config) -> None:
        with self.writing():
            write_text(self.config, _HEADER + dump(config))

    def write_embedding(self, arrays: Mapping[str, Any]) -> None:
        with atomic(self.embedding) as partial, partial.open("wb") as file:
            np.savez_compressed(file, version=_EMBEDDING_VERSION, **arrays)
