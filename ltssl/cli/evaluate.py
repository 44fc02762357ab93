"""Evaluate runs, pretrained models, files of weights or an untrained backbone."""

import argparse
from os.path import commonpath
from pathlib import Path

from ltssl.catalog import locate
from ltssl.cli.flags import add_config_flags, config_flags, key_values, show
from ltssl.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "backbones",
        nargs="+",
        metavar="MODEL",
        help="a run, a model's name or folder, a file of weights or `untrained`; several give one table",
    )
    parser.add_argument(
        "--protocol", default="probe", help="default: probe. `ltssl list protocols` shows them all"
    )
    parser.add_argument(
        "--config", help="the data and evaluation for what is not a run; default: simclr_folder"
    )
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
        "--work-dir",
        type=Path,
        metavar="DIR",
        help="for the record, with a subfolder for each of several models; default: the run's folder",
    )
    parser.add_argument("--seed", type=int, help="for what is not a run")
    add_config_flags(parser)


def run(args: argparse.Namespace) -> None:
    if args.config is not None:
        locate(args.config, "config")
    from ltssl.api import evaluate
    from ltssl.config import Overrides
    from ltssl.formats import read_record
    from ltssl.formats.identity import starts_from_weights
    from ltssl.runs import RunFolder, load_any, summary
    from ltssl.runs.report import comparison
    from ltssl.runs.verdict import start_beside, verdict_on

    own = ("protocol", "config", "target", "target_root", "balanced", "label_free", "seed")
    given = {name: getattr(args, name) for name in own} | config_flags(args)
    given["target_options"] = key_values(args.target_options, "--target-options")
    if len(args.backbones) > 1:
        if args.balanced:
            raise UserError("A gap compares one run with its balanced twin. Name only one run.")
        flags = Overrides(
            args.data_root, args.seed, options=given["cfg_options"], custom_imports=args.custom_imports
        )
        # Opening them all first finds a wrong name before any work.
        configs = {model: load_any(model, args.config, flags)[0].config for model in args.backbones}
        if args.protocol == "probe" and any(map(starts_from_weights, configs.values())):
            given["cfg_options"] = {"evaluation.logistic": {}} | given["cfg_options"]  # it leads the table
        names, records = [config["name"] for config in configs.values()], []
        folders = [Path(model).absolute().parent for model in configs]
        for model, name, folder in zip(configs, names, folders, strict=True):
            if names.count(name) > 1:
                name = "_".join([*folder.relative_to(commonpath(folders)).parts, name])
            records.append(evaluate(model, work_dir=args.work_dir and args.work_dir / name, **given))
        return show(comparison([*records, *filter(None, map(start_beside, records))]))
    (model,) = args.backbones
    records = [evaluate(model, work_dir=args.work_dir, **given)]
    if args.protocol in ("standardized", "balanced") and (result := RunFolder(model).result).is_file():
        paper = read_record(result)
        records += [paper] if paper["data"] == records[0]["data"] else []
    verdict = None if args.balanced else verdict_on(records[0])
    show("\n\n".join(filter(None, [summary(*records), verdict])))
