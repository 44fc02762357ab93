"""Check runs' records, copy them into the shared results, and remake the pages that show those."""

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
    from ltssl.cli import pages
    from ltssl.leaderboard import sharing

    root = pages.checkout_of(args.to)
    if args.check:
        if args.runs:
            raise UserError("--check looks at the shared folder and takes no run. Name the folder with --to.")
        if not args.to.is_dir() and root is None:
            raise UserError(f"There is no folder {args.to}. Run this in a checkout, or name it with --to.")
        problems = list(sharing.problems_in(args.to))
        for page in pages.stale_pages(root) if root else ():
            problems.append(f"{page} is out of date. Run `ltssl share` to write it again.")
        if problems:
            raise UserError("\n".join(problems))
        return print(f"All {len(list(args.to.glob('*.json')))} records in {args.to} are valid.")
    if not args.runs and root is None:
        raise UserError("Nothing to share. Give the folder of a finished run or sweep.")
    try:
        if args.runs:
            added = sharing.share(args.runs, args.to)
            print("\n".join(f"Added {path}" for path in added) or f"{args.to} already has these records.")
        if root:
            written = pages.stale_pages(root, write=True)
            print("\n".join(f"Updated {page}" for page in written) or "The pages are up to date.")
    except OSError as error:
        raise UserError(
            f"Cannot write to {error.filename or args.to}: {error.strerror}. Free some space, or give --to "
            "another folder. Running the command again adds what is missing."
        ) from None
