"""Pre-train a config, evaluate it and write result.json."""

import argparse
from pathlib import Path

from ltssl.catalog import locate
from ltssl.cli.flags import add_config_flags, add_overwrite_flag, add_pretrained_flag, cfg_options, show

_PRINTED = "# Every setting, with the presets filled in. You need keep only the keys that you change.\n"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", metavar="CONFIG", help="a file, or a name from `ltssl list`")
    parser.add_argument("--work-dir", type=Path, metavar="DIR", help="default: work_dirs/NAME/seedN")
    parser.add_argument(
        "--resume", action="store_true", help="go on with the run in the folder, if there is one"
    )
    add_overwrite_flag(parser)
    parser.add_argument("--seed", type=int, help="of the training; the data's split stays the same")
    parser.add_argument("--epochs", type=int, help="every schedule rescales with it")
    parser.add_argument("--batch-size", type=int, help="over all ranks")
    parser.add_argument("--method", metavar="NAME", help="replace the config's method")
    parser.add_argument(
        "--plugin",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME",
        help="add a plug-in; `none` removes the config's",
    )
    add_pretrained_flag(parser)
    parser.add_argument(
        "--trial", action="store_true", help="time a few steps, say what the run would cost, and stop"
    )
    parser.add_argument("--print-config", action="store_true", help="show every setting, and stop")
    parser.add_argument(
        "--show-origin", action="store_true", help="--print-config, with where each value came from"
    )
    add_config_flags(parser)


def run(args: argparse.Namespace) -> None:
    locate(args.config, "config")
    from ltssl.config import Overrides, dump
    from ltssl.config.loading import load_resolved
    from ltssl.config.weights import starting_from
    from ltssl.runs import RunFolder, summary, train_config
    from ltssl.runs.trial import describe_trial
    from ltssl.runs.verdict import verdict_on

    flags = args.data_root, args.seed, args.epochs, args.batch_size, args.method, args.plugin
    overrides = Overrides(*flags, cfg_options(args), args.custom_imports)
    resolved = load_resolved(args.config, starting_from(args.pretrained, overrides))
    config = resolved.config
    if args.print_config or args.show_origin:
        return show(_PRINTED + (resolved.dump() if args.show_origin else dump(config)).rstrip())
    if args.trial:
        return show(describe_trial(config))
    folder = RunFolder(args.work_dir) if args.work_dir else RunFolder.default(config)
    record = train_config(config, folder, args.resume, overwrite=args.overwrite, given=resolved.given)
    show("\n\n".join(filter(None, [summary(record), verdict_on(record)])))
