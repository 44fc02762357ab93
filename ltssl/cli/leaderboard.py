"""Make tables from every record under some paths."""

import argparse
import sys
from pathlib import Path

from ltssl.cli.flags import add_overwrite_flag
from ltssl.errors import UserError
from ltssl.files import check_output, explaining_write, write_text

SUFFIXES = {".md": "md", ".csv": "csv", ".tex": "latex", ".html": "html"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", type=Path, metavar="PATH", help="records, or folders of them")
    parser.add_argument(
        "--format", choices=SUFFIXES.values(), help="default: by the suffix of --out, else md"
    )
    parser.add_argument("--out", type=Path, help="write to this file instead of the terminal")
    add_overwrite_flag(parser)
    parser.add_argument("--reported", action="store_true", help="also show published figures")

    for flag, help in (
        (
            "--compare",
            "one table for a data set and evaluation, whatever the ratios, networks and budgets",
        ),
        ("--pool-splits", "average over cuts of equal settings, such as the five official splits"),
        ("--select", "show only each method's best setting on the validation split"),
    ):
        parser.add_argument(flag, action="store_true", help=help)
    parser.add_argument(
        "--against",
        metavar="NAME",
        help="give each row's paired gain over this one, as in simclr or bcl+s2la",
    )
    parser.add_argument(
        "--name",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "TEXT"),
        help="call this method, plug-in, model, run or recipe hash TEXT",
    )

    def several(flag: str, help: str, metavar: str = "NAME", type: type = str) -> None:
        parser.add_argument(
            flag, nargs="+", action="extend", default=[], type=type, metavar=metavar, help=help
        )

    several(
        "--metric",
        "any that the records hold, such as knn, nmi or your own; time, gap, gap.knn, or all. "
        "Default: their main accuracies, and all for HTML",
    )
    several("--method", "keep these methods")
    several("--plugin", "keep runs with one of these plug-ins; `none` keeps those without")
    several("--data", "keep these data sets")
    several("--ratio", "keep these imbalance ratios", "R", float)
    several("--seed", "keep these seeds", "N", int)
    several("--where", "keep runs whose config has these values, as in epochs=1000", "KEY=VALUE")


def skipped(problem: str) -> None:
    print(f"Skipped: {problem}", file=sys.stderr)


def run(args: argparse.Namespace) -> None:
    from ltssl.formats.loading import find, no_records
    from ltssl.formats.own_files import is_table
    from ltssl.formats.reported import built_in_papers
    from ltssl.leaderboard.filters import Filters
    from ltssl.leaderboard.leaderboard import Layout, make_tables
    from ltssl.leaderboard.metrics import ALL, HEADLINE
    from ltssl.leaderboard.outputs import render

    if not args.paths and not args.reported:
        raise UserError("Nothing to show. Give a folder of runs, or --reported for the published figures.")
    suffix = args.out.suffix.lower() if args.out else ".md"
    if not args.format and suffix not in SUFFIXES:
        raise UserError(f"{args.out} names no format. End it in {', '.join(SUFFIXES)}, or pass --format.")
    if args.out:
        check_output(args.out, is_table, args.overwrite)
    found = find(args.paths, warn=skipped)
    if args.paths and not found.records and not found.papers:
        raise no_records(args.paths)
    if args.reported:
        found.papers += built_in_papers()
    format = args.format or SUFFIXES[suffix]
    filters = Filters(args.method, args.plugin, args.data, args.ratio, args.seed, args.where)
    layout = Layout(
        args.compare, args.pool_splits, args.select, dict(args.name), args.against, page=format == "html"
    )
    metrics = args.metric or [ALL if layout.page else HEADLINE]
    text = render(make_tables(found, metrics, filters, layout=layout, warn=skipped), format)
    if args.out is None:
        sys.stdout.write(text)
        return
    with explaining_write(args.out):
        write_text(args.out, text)
    print(f"Wrote {args.out}")
