"""Sending a run's config, curves and final metrics to mmengine's logging back ends."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import mmengine
from mmengine.visualization import Visualizer

from ltssl.config import Config
from ltssl.config.shared import shared
from ltssl.engine.tracker_privacy import private, starting
from ltssl.errors import UserError
from ltssl.formats.nested import flatten
from ltssl.logs import log
from ltssl.ops import rank

_PATIENCE = 3  # failures in a row, after which a back end gets no more curves: each may cost a timeout


class Tracker(Visualizer):
    """The runner's visualizer. Once training has begun, a back end that fails does not stop it."""

    def __init__(self, config: Config, folder: Path, name: str = "ltssl") -> None:
        sections = [private(section) for section in config.get("vis_backends", [])]
        if config["runtime"]["tensorboard"]:
            place = str(folder / "tensorboard")
            sections.append({"type": "TensorboardVisBackend", "save_dir": place, "name": "tensorboard"})
        super().__init__(name, vis_backends=sections if rank() == 0 else None, save_dir=str(folder))
        self._config, self._folder = config, folder
        self._failures: Counter[str] = Counter()
        self._warned: set[str] = set()

    def start(self) -> None:
        for name, backend in self._vis_backends.items():
            sent = mmengine.Config(shared(self._config))
            try:
                with starting(backend):
                    backend.add_config(sent)
            except Exception as error:  # each service has errors of its own
                self._warned |= self._vis_backends.keys()
                raise UserError(
                    f"The logging back end {name} cannot start: {error}\n"
                    "Mend that, or remove it from the config."
                ) from None
            sent.work_dir = str(self._folder)  # where it looks for the files of a user's `artifact_suffix`

    def epoch(self, scalars: Mapping[str, float], number: int) -> None:
        for name, backend in self._vis_backends.items():
            if self._failures[name] < _PATIENCE:
                with self._surviving(name):
                    # W&B counts steps by itself, so the epoch is a value too.
                    backend.add_scalars({**scalars, "epoch": number}, number)

    def result(self, metrics: Mapping[str, Any], epochs: int) -> None:
        flat = {f"final/{key.replace('.', '/')}": value for key, value in flatten(metrics).items()}
        scalars = {key: value for key, value in flat.items() if isinstance(value, int | float)}
        for name, backend in self._vis_backends.items():
            with self._surviving(name):
                backend.add_scalars(scalars, epochs)

    def close(self) -> None:
        for name, backend in self._vis_backends.items():
            with self._surviving(name):
                backend.close()
            # If its upload failed, MLflow's run is still open, and the next cell would write into it.
            with suppress(Exception):
                backend._mlflow.end_run()

    @contextmanager
    def _surviving(self, name: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._failures[name] += 1
            if name not in self._warned:
                self._warned.add(name)
                log.warning(f"The logging back end {name} failed: {error}\nThe run's folder has all results.")
        else:
            self._failures[name] = 0
