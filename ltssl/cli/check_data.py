"""Report a config's images, classes, sizes and unreadable files."""

import argparse
from pathlib import Path

from ltssl.catalog import locate
from ltssl.cli.flags import add_config_flags, add_overwrite_flag, cfg_options
from ltssl.errors import UserError
from ltssl.files import check_output, explaining_write


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", metavar="CONFIG", help="a file, or a name from `ltssl list`")
    parser.add_argument("--histogram", type=Path, metavar="FILE", help="draw the images of each class")
    parser.add_argument("--views", type=Path, metavar="FILE", help="draw some images beside augmented views")
    parser.add_argument("--manifest", type=Path, metavar="FILE", help="write each image's label and split")
    add_overwrite_flag(parser)
    add_config_flags(parser)


def run(args: argparse.Namespace) -> None:
    locate(args.config, "config")
    from ltssl.config import Overrides, load_config
    from ltssl.data import report
    from ltssl.data.loading import load_splits
    from ltssl.data.streaming.workers import explaining_workers
    from ltssl.device.placement import usable_cores
    from ltssl.engine.view_sheet import draw_views
    from ltssl.formats.figures import RASTER, check_figure
    from ltssl.formats.manifest import write_manifest
    from ltssl.plots.histogram import draw_histogram

    if args.histogram:
        check_figure(args.histogram, args.overwrite)
    if args.views:
        check_figure(args.views, args.overwrite, RASTER)
        if args.histogram and args.histogram.resolve() == args.views.resolve():
            raise UserError(f"--histogram and --views both name {args.views}. Give each a file of its own.")
    flags = Overrides(args.data_root, options=cfg_options(args), custom_imports=args.custom_imports)
    config = load_config(args.config, flags)
    if args.manifest:
        if config["data"]["type"] != "folder" or args.manifest.suffix.lower() != ".csv":
            raise UserError("--manifest takes a .csv file, and a config of your own images.")
        check_output(args.manifest, lambda _: False, args.overwrite)  # it may hold corrections
    splits, workers = load_splits(config["data"]), config["runtime"]["workers"]
    with explaining_workers():
        found = report(splits, usable_cores() if workers == "auto" else workers, config["augment"]["square"])
    print(found.text)
    if args.histogram:
        draw_histogram(splits.describe(), args.histogram, overwrite=args.overwrite)
        print(f"Wrote {args.histogram}")
    if args.manifest and splits.manifest is not None:
        with explaining_write(args.manifest):
            write_manifest(splits.manifest, args.manifest)
        print(f"Wrote {args.manifest}")
    if found.unreadable:
        raise UserError("Training stops at an unreadable image. Replace or remove those listed above.")
    if args.views:
        draw_views(config, splits, args.views)
        print(f"Wrote {args.views}")
