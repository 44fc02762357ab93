"""Report a config's images, classes, sizes and unreadable files."""

import argparse
from pathlib import Path

from ltssl.catalog import locate
from ltssl.cli.flags import add_config_flags, add_overwrite_flag, cfg_options
from ltssl.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", metavar="CONFIG", help="a file, or a name from `ltssl list`")
    parser.add_argument("--histogram", type=Path, metavar="FILE", help="draw the images of each class")
    parser.add_argument("--views", type=Path, metavar="FILE", help="draw some images beside augmented views")
    add_overwrite_flag(parser)
    add_config_flags(parser)


def run(args: argparse.Namespace) -> None:
    locate(args.config, "config")
    from ltssl.config import Overrides, load_config
    from ltssl.data import draw_histogram, report
    from ltssl.data.loading import load_splits
    from ltssl.data.streaming.workers import explaining_workers
    from ltssl.device.placement import usable_cores
    from ltssl.engine.view_sheet import draw_views
    from ltssl.formats.figures import RASTER, check_figure

    if args.histogram:
        check_figure(args.histogram, args.overwrite)
    if args.views:
        check_figure(args.views, args.overwrite, RASTER)
        if args.histogram and args.histogram.resolve() == args.views.resolve():
            raise UserError(f"--histogram and --views both name {args.views}. Give each a file of its own.")
    flags = Overrides(args.data_root, options=cfg_options(args), custom_imports=args.custom_imports)
    config = load_config(args.config, flags)
    splits, workers = load_splits(config["data"]), config["runtime"]["workers"]
    with explaining_workers():
        found = report(splits, usable_cores() if workers == "auto" else workers, config["augment"]["square"])
    print(found.text)
    if args.histogram:
        draw_histogram(splits, args.histogram, overwrite=args.overwrite)
        print(f"Wrote {args.histogram}")
    if found.unreadable:
        raise UserError("Training stops at an unreadable image. Replace or remove those listed above.")
    if args.views:
        draw_views(config, splits, args.views)
        print(f"Wrote {args.views}")
