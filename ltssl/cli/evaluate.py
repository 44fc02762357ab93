"""Evaluate a run, an outside checkpoint, a timm model or an untrained backbone."""

import argparse
from pathlib import Path

from ltssl.catalog import locate
from ltssl.cli.flags import add_config_flags, config_flags, key_values, show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "backbone", metavar="RUN_DIR", help="or, with --config: a checkpoint file, a timm name or `untrained`"
    )
    parser.add_argument(
        "--protocol", default="probe", help="default: probe. `ltssl list protocols` shows them all"
    )
    parser.add_argument("--config", help="the data, backbone and evaluation for what is not a run")
    parser.add_argument("--target", metavar="NAME", help="of a transfer: a data set, or a folder of images")
    parser.add_argument("--target-root", type=Path, metavar="DIR", help="where that data set lies")
    parser.add_argument(
        "--target-options", nargs="+", default=[], metavar="KEY=VALUE", help="its keys, as in bit_depth=12"
    )
    parser.add_argument(
        "--balanced", type=Path, metavar="RUN_DIR", help="of a gap: the run on balanced images"
    )
    parser.add_argument(
        "--label-free", action="store_true", help="the weights from elsewhere were trained without labels"
    )
    parser.add_argument(
        "--work-dir", type=Path, metavar="DIR", help="for the record; default: the run's folder"
    )
    parser.add_argument("--seed", type=int, help="for what is not a run")
    add_config_flags(parser)


def run(args: argparse.Namespace) -> None:
    if args.config is not None:
        locate(args.config, "config")
    from ltssl.api import evaluate
    from ltssl.formats import read_record
    from ltssl.runs import RunFolder, summary

    own = ("protocol", "config", "target", "target_root", "balanced", "label_free", "work_dir", "seed")
    given = {name: getattr(args, name) for name in own} | config_flags(args)
    keys = key_values(args.target_options, "--target-options")
    records = [evaluate(args.backbone, target_options=keys, **given)]
    if (
        args.protocol in ("standardized", "balanced")
        and (result := RunFolder(args.backbone).result).is_file()
    ):
        paper = read_record(result)
        records += [paper] if paper["data"] == records[0]["data"] else []
    show(summary(*records))
