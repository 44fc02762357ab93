"""A run's folder: what lies where, and who may write there."""

import errno
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ltssl.config import Config, dump
from ltssl.device import on_first_rank
from ltssl.errors import UserError
from ltssl.files import atomic, check_output, check_writable, is_foreign, remove_leftovers, write_text
from ltssl.formats import Record, own_files, schema
from ltssl.formats.documents import check_document, read_json
from ltssl.formats.nested import digest
from ltssl.formats.upgrade import header
from ltssl.runs.lock import lock

_LONGEST_NAME = 255  # bytes


class RunFolder:
    """Nothing in it names the folder itself, so it may be moved or copied."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        if long := [name for name in self.path.parts if len(os.fsencode(name)) > _LONGEST_NAME]:
            raise UserError(
                f"A folder cannot be called {long[0][:40]}...: that is more than {_LONGEST_NAME} bytes. "
                "Shorten the run's `name` or --work-dir."
            )
        self.config = self.path / "config.py"
        self.checkpoint = self.path / "checkpoint.pth"
        self.log = self.path / "train.log"
        self.history = self.path / "history.json"
        self.embedding = self.path / "embedding.npz"
        self.held_out = self.path / "held_out.json"
        self.result = self.path / "result.json"
        self.evaluations = self.path / "evaluations"

    @classmethod
    def default(cls, config: Mapping[str, Any]) -> "RunFolder":
        if (name := config["name"].replace("/", "_")) in (".", "..") or "\0" in name:
            raise UserError(f"The run's `name` becomes its folder, so it cannot be {name!r}. Choose another.")
        return cls(Path("work_dirs") / name / f"seed{config['seed']}")

    def path_by_content(self, record: Record) -> Path:
        """A place in `evaluations` that no record which says something else takes."""
        said = [record["hashes"], record["config"]["seed"], record["metrics"], record["uses_labels"]]
        mark = digest([*said, record["data"]["class_names"]])[:8]
        return self.evaluations / f"{record['evaluator']['name']}-{mark}.json"

    def check_usable(self, resume: bool, overwrite: bool = False) -> None:
        """Refuse to replace an earlier run, or without `overwrite` a file of the user's."""
        if resume and self.checkpoint.exists():
            return
        foreign = self._foreign()
        if self.checkpoint.exists() and self.checkpoint not in foreign:
            raise UserError(
                f"{self.path} already holds a run. Pass --resume to go on with it, or another --work-dir."
            )
        if self.result.exists() and self.result not in foreign:
            raise UserError(
                f"{self.path} holds a result but no checkpoint to resume. Pass another --work-dir."
            )
        for path in foreign:
            check_output(path, lambda _: False, overwrite)

    @classmethod
    def claim(cls, paths: Iterable[Path], overwrite: bool) -> None:
        """Check the folders of a sweep's runs that have not begun, then make room in them."""
        new = [own for own in map(cls, paths) if not (own.checkpoint.exists() or own.result.exists())]
        for folder in new:
            folder.check_usable(False, overwrite)
        for folder in new:
            folder.make_room()

    def make_room(self) -> None:
        """Remove the files that a new run would take for its own. Call `check_usable` first."""
        with self.writing():
            for path in self._foreign():
                path.resolve().unlink()

    def _foreign(self) -> list[Path]:
        kinds = {
            self.config: own_files.is_config,
            self.checkpoint: own_files.is_checkpoint,
            self.embedding: own_files.is_embedding,
            **dict.fromkeys((self.history, self.held_out, self.result), own_files.is_document),
        }
        return [path for path, is_own in kinds.items() if is_foreign(path, is_own)]

    def check_writable(self, folder: Path, room: int = 0) -> None:
        """Stop unless `room` bytes can be written to `folder`, which is this one or lies in it."""
        with self.writing():
            check_writable(folder)
            disk = shutil.disk_usage(folder) if room else None
            if disk and disk.total and disk.free < room:
                need = (
                    f"a checkpoint takes about {room / 1e6:,.1f} MB, and {disk.free / 1e6:,.1f} MB are free"
                )
                raise OSError(errno.ENOSPC, need)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Report a failed write in plain words."""
        try:
            yield
        except OSError as error:
            kept = " The last checkpoint is intact, for --resume." if os.path.exists(self.checkpoint) else ""
            full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
            raise UserError(
                f"Cannot write to {self.path}: {error.strerror or error}. "
                f"{'Free some space' if full else 'Mend that'}, or use another --work-dir.{kept}"
            ) from None

    @contextmanager
    def locked(self, wait: bool = False) -> Iterator[None]:
        """Be the only writer."""

        def take() -> None:
            with self.writing():
                self.path.mkdir(parents=True, exist_ok=True)
                held.enter_context(lock(self.path, wait))
                remove_leftovers(self.path)
                remove_leftovers(self.evaluations)

        with ExitStack() as held:
            on_first_rank(take)
            yield

    def write_config(self, config: Config) -> None:
        with self.writing():
            write_text(self.config, own_files.CONFIG_HEADER + dump(config))

    def write_held_out(self, names: Mapping[str, list[str]]) -> None:
        document = {**header("held-out"), **names}
        with self.writing():
            write_text(self.held_out, json.dumps(document, indent=1) + "\n")

    def read_held_out(self) -> dict[str, list[str]]:
        """The names of the images that the run drew for each part, if it drew any."""
        if not self.held_out.exists():
            return {}
        found = check_document(read_json(self.held_out), self.held_out, "held-out", schema.HeldOut)
        return {role: found[role] for role in schema.HeldOut.model_fields if found.get(role) is not None}

    def write_embedding(self, arrays: Mapping[str, Any]) -> None:
        with atomic(self.embedding) as partial, partial.open("wb") as file:
            np.savez_compressed(file, version=header("embedding")["version"], **arrays)
