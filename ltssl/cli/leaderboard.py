"""Show the benchmarks' rankings, or make tables from every record under some paths."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from ltssl.cli.flags import add_overwrite_flag
from ltssl.errors import UserError
from ltssl.files import check_output, explaining_write, write_text

if TYPE_CHECKING:
    from ltssl.formats.loading import Found
    from ltssl.leaderboard.frame import Arrangement
    from ltssl.leaderboard.table import Table

SUFFIXES = {".md": "md", ".csv": "csv", ".tex": "latex", ".html": "html"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="*",
        type=Path,
        metavar="PATH",
        help="records or folders; default: the shared benchmarks",
    )
    parser.add_argument(
        "--benchmark", metavar="NAME", help="rank its shared records and those under PATH; a name or a file"
    )
    parser.add_argument(
        "--format", choices=[*SUFFIXES.values(), "text"], help="default: by the suffix of --out, else md"
    )
    parser.add_argument("--out", type=Path, help="write to this file instead of the terminal")
    add_overwrite_flag(parser)
    parser.add_argument("--reported", action="store_true", help="also show published figures")
    parser.add_argument(
        "--compare", action="store_true", help="one table for a data set, whatever the networks and budgets"
    )
    parser.add_argument(
        "--against",
        metavar="NAME",
        help="give each row's paired gain over this one, as in simclr or bcl+s2la",
    )
    _several(
        parser, "--columns", "the figures to show, as in few avg; of a benchmark, the columns to rank on"
    )
    _several(
        parser,
        "--metric",
        "any that the records hold, such as knn, nmi or your own; time, gap, gap.knn, or all. "
        "Default: their main accuracies, and all for HTML",
    )
    parser.add_argument(
        "--pool-splits",
        action="store_true",
        help="average over cuts of equal settings, such as official splits",
    )
    add_selection_flags(parser)


def add_selection_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags that choose and name runs, for tables and plots alike."""
    parser.add_argument(
        "--select", action="store_true", help="show only each method's best setting on the validation split"
    )
    parser.add_argument(
        "--name",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "TEXT"),
        help="call this method, plug-in, model, run or recipe hash TEXT",
    )
    _several(parser, "--method", "keep these methods")
    _several(parser, "--plugin", "keep runs with one of these plug-ins; `none` keeps those without")
    _several(parser, "--data", "keep these data sets")
    _several(parser, "--ratio", "keep these imbalance ratios", "R", float)
    _several(parser, "--seed", "keep these seeds", "N", int)
    _several(parser, "--where", "keep runs whose config has these values, as in epochs=1000", "KEY=VALUE")


def _several(
    parser: argparse.ArgumentParser, flag: str, help: str, name: str = "NAME", kind: type = str
) -> None:
    parser.add_argument(flag, nargs="+", action="extend", default=[], type=kind, metavar=name, help=help)


def selection(args: argparse.Namespace) -> "Arrangement":
    from ltssl.leaderboard.filters import Filters
    from ltssl.leaderboard.frame import Arrangement

    filters = Filters(*map(tuple, (args.method, args.plugin, args.data, args.ratio, args.seed, args.where)))
    return Arrangement(filters, select=args.select, names=dict(args.name))


def skipped(problem: str) -> None:
    print(f"Skipped: {problem}", file=sys.stderr)


def tables_of(args: argparse.Namespace, found: "Found", page: bool = False) -> list["Table"]:
    """Make the tables that the flags ask for. A `page` begins with the benchmarks that the records enter."""
    from dataclasses import replace

    from ltssl.formats.reported import built_in_papers
    from ltssl.leaderboard.benchmarks import built_in_benchmarks, read_benchmark
    from ltssl.leaderboard.metrics import ALL, HEADLINE
    from ltssl.leaderboard.tables import benchmark_tables, make_tables

    asked = replace(selection(args), against=args.against, columns=args.columns)
    if args.benchmark:
        if args.metric or args.compare or args.pool_splits:
            raise UserError(
                "A benchmark fixes its metric and images. Leave out --metric, --compare and --pool-splits."
            )
        return benchmark_tables(found, [read_benchmark(args.benchmark)], asked, skipped)
    plain = not (args.paths or args.metric or args.reported or args.compare)
    if plain and not page:
        return benchmark_tables(found, built_in_benchmarks().values(), asked, skipped)
    ranked = benchmark_tables(found, built_in_benchmarks().values(), selection(args), skipped) if page else []
    ranked = [table for table in ranked if any(table.measured()) or (table.rows and (plain or args.reported))]
    found = replace(found, papers=[*found.papers, *(built_in_papers() if args.reported else ())])
    asked = replace(asked, compare=args.compare, pool_splits=args.pool_splits)
    return ranked + make_tables(found, args.metric or [ALL if page else HEADLINE], asked, skipped)


def run(args: argparse.Namespace) -> None:
    from ltssl.catalog import shared_records
    from ltssl.formats.loading import find, no_records
    from ltssl.formats.own_files import is_table
    from ltssl.leaderboard.outputs import render

    suffix = args.out.suffix.lower() if args.out else ".md"
    if not args.format and suffix not in SUFFIXES:
        raise UserError(f"{args.out} names no format. End it in {', '.join(SUFFIXES)}, or pass --format.")
    if args.out:
        check_output(args.out, is_table, args.overwrite)
    format = args.format or SUFFIXES[suffix]
    elsewhere = args.paths or (args.reported and format != "html")
    shared = [shared_records()] if args.benchmark or not elsewhere else []
    found = find([*shared, *args.paths], warn=skipped)
    own = find(args.paths, lambda _: None) if shared else found
    if args.paths and not own.records and not own.papers:
        raise no_records(args.paths)
    text = render(tables_of(args, found, page=format == "html"), format)
    if args.out is None:
        sys.stdout.write(text)
        return
    with explaining_write(args.out):
        write_text(args.out, text)
    print(f"Wrote {args.out}")
