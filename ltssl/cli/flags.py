"""Flags that several verbs share."""

import argparse
import os
from pathlib import Path
from typing import Any

from ltssl.errors import UserError


def add_config_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data-root", type=Path, metavar="DIR", help="where the data set lies")
    add_options_flags(parser)


def add_options_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--cfg-options",
        nargs="+",
        action="extend",
        default=[],
        metavar="KEY=VALUE",
        help="set any config key, as in data.imbalance_ratio=50",
    )
    add_imports_flag(parser)


def add_imports_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--custom-imports",
        nargs="+",
        action="extend",
        default=[],
        metavar="MODULE",
        help="your modules or .py files that register components",
    )


def add_pretrained_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--pretrained", metavar="MODEL", help="start from a model's name, its folder or a file of weights"
    )


def add_overwrite_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--overwrite", action="store_true", help="also replace files that ltssl did not write"
    )


def cfg_options(args: argparse.Namespace) -> dict[str, Any]:
    return key_values(args.cfg_options)


def key_values(items: list[str], flag: str = "--cfg-options") -> dict[str, Any]:
    """Parse KEY=VALUE pairs as mmengine does."""
    from mmengine.config import DictAction

    options = {}
    for item in items:
        key, equals, text = item.partition("=")
        if not equals:
            raise UserError(f"{flag} takes KEY=VALUE, not {item!r}. Put the config before the flag.")
        try:  # mmengine would drop a path's spaces, and split it at a comma
            is_path = (
                key.endswith(("root", "_list", "checkpoint", "data.pool"))
                and text not in ("None", "False")
                and text[:1] not in "[("
            )
            options[key] = text if is_path else DictAction._parse_iterable(text)
        except AssertionError:
            raise UserError(f"The brackets of {item!r} do not match. Write a list as KEY=[1,2].") from None
    return options


def config_flags(args: argparse.Namespace) -> dict[str, Any]:
    """The shared flags, as arguments of the Python API."""
    return {
        "data_root": args.data_root,
        "cfg_options": cfg_options(args),
        "custom_imports": args.custom_imports,
    }


def show(text: str) -> None:
    """Print, on the first rank only."""
    if os.environ.get("RANK", "0") == "0":
        print(text)
