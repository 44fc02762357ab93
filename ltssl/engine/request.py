"""What an evaluation asks for, and where its record goes."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ltssl.config import Config, data_section
from ltssl.data import Splits
from ltssl.engine.folder import RunFolder
from ltssl.errors import UserError, unknown
from ltssl.evaluation import PROTOCOLS, SECTIONS
from ltssl.registry import DATASETS, entries
from ltssl.results.nested import digest
from ltssl.results.scrub import scrub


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


def identity(config: Config, protocol: str = "probe") -> Config:
    """The part of a config that decides what a run trains, and what `protocol` then measures."""
    read = [protocol] if protocol in SECTIONS and protocol != "probe" else ["probe", "knn"]
    kept = {key: value for key, value in config.items() if key not in ("name", "runtime", "custom_imports")}
    return kept | {"evaluation": {section: config["evaluation"][section] for section in read}}


def record_path(
    folder: RunFolder, shared: Config, data: Config, own: Config | None, request: Request
) -> Path:
    """`result.json` for the probe that the run in `folder` asked for. Any other is named by what it asks.

    `shared` is the config without paths and `data` its section with them. `own` is what that run `wanted`.
    """
    asked = wanted(shared, data, request.protocol)
    if request.protocol == "probe" and asked == own:
        return folder.result
    name, to = request.protocol, request.transfer_section()
    if to is not None:
        name += f"-{to['type']}"
        asked["to"] = to if to["type"] == "folder" else scrub(to)
    return folder.evaluations / f"{name}-{digest(asked)[:8]}.json"


def wanted(shared: Config, data: Config, protocol: str = "probe") -> Config:
    """`identity`, with the content of the lists that choose the probe and test images."""
    lists = {key: Path(data[key]) for key in ("probe_list", "test_list") if data.get(key)}
    found = {
        key: hashlib.sha256(path.read_bytes()).hexdigest() for key, path in lists.items() if path.is_file()
    }
    return identity(shared, protocol) | found
