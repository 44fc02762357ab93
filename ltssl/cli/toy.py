"""Run one of the papers' toy studies and draw its figure."""

import argparse
from pathlib import Path

from ltssl.cli.flags import add_overwrite_flag


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("study", choices=("embedding", "linear"))
    parser.add_argument(
        "--out", type=Path, default=Path("work_dirs/toys"), metavar="DIR", help="default: %(default)s"
    )
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2], metavar="N", help="default: 0 1 2")
    add_overwrite_flag(parser)


def run(args: argparse.Namespace) -> None:
    from ltssl.toys import STUDIES

    print(STUDIES[args.study](args.out, args.seeds, overwrite=args.overwrite))
