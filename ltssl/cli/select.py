"""Choose the images to label next, so that the rare classes are found."""

import argparse
from pathlib import Path

from ltssl.cli.flags import add_config_flags, cfg_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("backbone", metavar="MODEL_OR_RUN", help="anything that `evaluate` takes")
    parser.add_argument("--count", type=int, default=100, help="how many images to label; default: 100")
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="FILE",
        help="a .csv file; its contact sheet goes beside it",
    )
    parser.add_argument("--rule", help="`ltssl list rules` shows them all; default: rare_first")
    parser.add_argument(
        "--test-share",
        type=float,
        metavar="SHARE",
        help="of the count, drawn by chance to test on; default: 0.2, or 0 if it would upset your split",
    )
    parser.add_argument("--seed", type=int, default=0, help="default: 0")
    add_config_flags(parser)


def run(args: argparse.Namespace) -> None:
    from ltssl.config import Overrides
    from ltssl.runs.selecting import select_images
    from ltssl.selection import DEFAULT

    overrides = Overrides(args.data_root, options=cfg_options(args), custom_imports=args.custom_imports)
    rule = args.rule or DEFAULT
    print(select_images(args.backbone, overrides, args.out, args.count, rule, args.test_share, args.seed))
