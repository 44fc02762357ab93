"""Validate runs' records and copy them into the shared results."""

import argparse
from pathlib import Path

from ltssl.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "runs",
        nargs="*",
        type=Path,
        metavar="RUN_DIR",
        help="runs or sweeps; with none, only update the docs",
    )
    parser.add_argument("--to", type=Path, default=Path("benchmarks/results"), help="default: %(default)s")
    parser.add_argument("--check", action="store_true", help="check the shared records and the docs' tables")


def run(args: argparse.Namespace) -> None:
    from ltssl.leaderboard import sharing

    if args.check:
        if args.runs:
            raise UserError("--check looks at the shared folder and takes no run. Name the folder with --to.")
        print(f"All {sharing.check(args.to)} records in {args.to} are valid.")
        return
    page = sharing.page_of(args.to)
    if not args.runs and page is None:
        raise UserError("Nothing to share. Give the folder of a finished run or sweep.")
    try:
        if args.runs:
            added = sharing.share(args.runs, args.to)
            print("\n".join(f"Added {path}" for path in added) or f"{args.to} already has these records.")
        if page:
            sharing.update_page(args.to, page)
            print(f"Updated {page}")
    except OSError as error:
        raise UserError(
            f"Cannot write to {args.to}{f' or {page}' if page else ''}: {error.strerror}. Free some space, "
            "or give --to another folder. Running the command again adds what is missing."
        ) from None
