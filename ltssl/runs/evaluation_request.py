"""What an evaluation asks for."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ltssl.config import Config, data_section
from ltssl.data import Splits
from ltssl.errors import UserError, unknown
from ltssl.evaluation import DEFAULT, protocol_named
from ltssl.registry import DATASETS, entries

_TARGET_ROOT = "--target-root (in a suite, `target_root`)"


def for_a_target(message: str) -> str:
    """Say where the `data` keys that `message` names go for the target of a transfer."""
    return f"{message} For a target, give such keys with --target-options." if "data." in message else message


@dataclass(frozen=True)
class Request:
    """`to` is the data set or folder of a transfer. With `reuse`, a stored record is not measured again."""

    protocol: str = DEFAULT
    to: str | Path | None = None
    to_root: str | Path | None = None
    reuse: bool = False
    to_options: Mapping[str, Any] | None = None  # keys of the target's `data` section

    def __post_init__(self) -> None:
        on_target = protocol_named(self.protocol).needs == "target"
        if self.to_options and self.to is None:
            raise UserError("--target-options are keys of the data set that --target names. Pass that too.")
        if on_target and self.to is None:
            raise UserError(
                "A transfer needs --target: a data set such as cub200, or a folder of class folders."
            )
        if not on_target and self.to is not None:
            raise UserError("--target names the data of a transfer. Pass --protocol transfer with it.")
        if self.to_root is not None and str(self.to) not in entries(DATASETS):
            raise UserError("--target-root is the folder of a named --target, such as cub200. Leave it out.")

    def transfer_splits(self, load: Callable[[Mapping[str, Any]], Splits]) -> Splits | None:
        try:
            return load(section) if (section := self.transfer_section()) else None
        except UserError as error:
            flag = "--target" if str(self.to) not in entries(DATASETS) else _TARGET_ROOT
            raise UserError(for_a_target(str(error).replace("--data-root", flag))) from None

    def transfer_section(self) -> Config | None:
        if self.to is None:
            return None
        keys = {key.removeprefix("data."): value for key, value in (self.to_options or {}).items()}
        if str(self.to) in entries(DATASETS):
            return data_section(keys | {"type": str(self.to)}, self.to_root)
        if not Path(self.to).expanduser().is_dir():
            raise unknown("data set or folder", str(self.to), entries(DATASETS))
        return data_section(keys | {"type": "folder"}, self.to)
