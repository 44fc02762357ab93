"""What an evaluation asks for."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ltssl.config import Config, data_section
from ltssl.data import Splits
from ltssl.errors import UserError, unknown
from ltssl.evaluation import PROTOCOLS
from ltssl.registry import DATASETS, entries


@dataclass(frozen=True)
class Request:
    """`to` is the data set or folder of a transfer. With `reuse`, a stored record is not measured again."""

    protocol: str = "probe"
    to: str | Path | None = None
    to_root: str | Path | None = None
    reuse: bool = False

    def __post_init__(self) -> None:
        if self.protocol not in PROTOCOLS:
            raise unknown("protocol", self.protocol, [*PROTOCOLS, "gap"])
        if self.protocol == "transfer" and self.to is None:
            raise UserError(
                "A transfer needs --target: a data set such as cub200, or a folder of class folders."
            )
        if self.protocol != "transfer" and self.to is not None:
            raise UserError("--target names the data of a transfer. Pass --protocol transfer with it.")
        if self.to_root is not None and str(self.to) not in entries(DATASETS):
            raise UserError("--target-root is the folder of a named --target, such as cub200. Leave it out.")

    def transfer_splits(self, load: Callable[[Mapping[str, Any]], Splits]) -> Splits | None:
        try:
            return load(section) if (section := self.transfer_section()) else None
        except UserError as error:
            flag = (
                "--target-root (in a suite, `target_root`)"
                if str(self.to) in entries(DATASETS)
                else "--target"
            )
            raise UserError(str(error).replace("--data-root", flag)) from None

    def transfer_section(self) -> Config | None:
        if self.to is None:
            return None
        if str(self.to) in entries(DATASETS):
            return data_section({"type": str(self.to)}, self.to_root)
        if not Path(self.to).expanduser().is_dir():
            raise unknown("data set or folder", str(self.to), entries(DATASETS))
        return data_section({"type": "folder"}, self.to)
