"""Enter a benchmark, or run any suite: methods x plug-ins x ratios x seeds, or any config key."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from ltssl.catalog import locate, shared_records
from ltssl.cli.flags import add_config_flags, add_overwrite_flag, add_pretrained_flag, cfg_options
from ltssl.errors import UserError

if TYPE_CHECKING:
    from ltssl.leaderboard.frame import Arrangement
    from ltssl.sweeps.cell import Outcome


def _shard(text: str) -> tuple[int, int]:
    index, _, count = text.partition("/")
    if not (index.isdecimal() and count.isdecimal()):
        raise argparse.ArgumentTypeError(f"{text!r} is not INDEX/COUNT, as in 0/4")
    return int(index), int(count)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("suite", metavar="SUITE", help="a file, or a name from `ltssl list`")
    parser.add_argument("--work-dir", type=Path, metavar="DIR", help="default: work_dirs/SUITE")
    add_overwrite_flag(parser)
    parser.add_argument("--dry-run", action="store_true", help="list the cells, and stop")
    parser.add_argument(
        "--trial", action="store_true", help="time a few steps, say what the cells left would cost, and stop"
    )
    parser.add_argument("--epochs", type=int, help="of every cell")
    parser.add_argument("--methods", nargs="+", metavar="NAME", help="instead of the suite's")
    parser.add_argument(
        "--plugins", nargs="+", metavar="NAME", help="instead of the suite's; `none` is a name"
    )
    add_pretrained_flag(parser)
    parser.add_argument("--ratios", nargs="+", type=float, metavar="R", help="instead of the suite's")
    parser.add_argument(
        "--columns", nargs="+", default=[], metavar="NAME", help="of a benchmark; default: all"
    )
    parser.add_argument("--seeds", nargs="+", type=int, metavar="N", help="instead of the suite's")
    parser.add_argument(
        "--shard", type=_shard, default=(0, 1), metavar="I/N", help="every Nth cell from I, 0-based"
    )
    parser.add_argument("--gpus", nargs="+", type=int, metavar="I", help="default: all")
    parser.add_argument(
        "--jobs", type=int, default=1, metavar="N", help="cells at once on each GPU, or on the CPU"
    )
    add_config_flags(parser)


def _ranking(suite: str, root: Path, outcomes: list["Outcome"], asked: "Arrangement") -> str:
    """Rank the sweep's folder among the shared records. Cells that do not fit get plain tables below."""
    from ltssl.formats.loading import find
    from ltssl.leaderboard.benchmarks import read_benchmark
    from ltssl.leaderboard.outputs import render
    from ltssl.leaderboard.tables import benchmark_tables, make_tables

    benchmark = read_benchmark(suite)
    found = find([shared_records(), *([root] if root.is_dir() else [])])
    tables = benchmark_tables(found, [benchmark], asked)
    misfits = {done.cell.path: why for done in outcomes if (why := benchmark.misfit(done.records))}
    if misfits:
        tables += make_tables(find(misfits), asked=asked)
        reasons = "; ".join(dict.fromkeys(misfits.values()))
        tables[-1].notes.insert(0, f"These runs are not ranked in {benchmark.name}: {reasons}.")
    return render(tables, "md")


def run(args: argparse.Namespace) -> None:
    locate(args.suite, "suite")
    from ltssl.config import Overrides
    from ltssl.config.weights import starting_from
    from ltssl.formats import read_record
    from ltssl.formats.loading import find
    from ltssl.leaderboard.frame import Arrangement
    from ltssl.leaderboard.outputs import render
    from ltssl.leaderboard.tables import make_tables
    from ltssl.runs import RunFolder
    from ltssl.sweeps import Selection, read_suite, run_cells
    from ltssl.sweeps.trial import describe_trials

    flags = Overrides(
        args.data_root, epochs=args.epochs, options=cfg_options(args), custom_imports=args.custom_imports
    )
    chosen = Selection(args.methods, args.plugins, args.ratios, args.seeds, args.shard, args.columns)
    cells = read_suite(args.suite, args.work_dir, starting_from(args.pretrained, flags), chosen)
    if args.dry_run or not cells:
        for path in (path for cell in cells for path in cell.record_paths() if path.exists()):
            read_record(path)  # a broken record does not make a finished cell
        for cell in cells:
            print(f"{cell.state:<9}{cell.label}  ({cell.path})")
        return print(f"{len(cells)} cells")
    if args.trial:
        return print(describe_trials(cells))
    RunFolder.claim([cell.path for cell in cells], args.overwrite)
    outcomes = run_cells(cells, args.gpus, args.jobs)
    empty = {done.cell.column: done.error for done in outcomes if done.no_data and done.cell.column}
    outcomes = [done for done in outcomes if not (done.no_data and done.cell.column)]
    measured = [done.cell.path for done in outcomes if done.records and done.records[0]["metrics"]]
    asked, root = Arrangement(select=any(cell.selecting for cell in cells)), cells[0].path.parent.parent
    if asked.select and (args.shard[1] > 1 or any(done.error for done in outcomes)):
        print(f"Once all cells have finished, run: ltssl leaderboard {root} --select")
    elif cells[0].column:
        print(_ranking(args.suite, root, outcomes, asked), end="")
    elif measured:
        print(render(make_tables(find(measured), asked=asked), "md"), end="")
    missing = "\n".join(
        f"The column {column} stays empty. {error} Fill it with --columns {column}."
        for column, error in empty.items()
    )
    if missing and not outcomes:
        raise UserError(missing)
    if missing:
        print(f"\n{missing}")
    if failed := [done for done in outcomes if done.error]:
        listing = "".join(f"\n  {done.cell.label}: {str(done.error).splitlines()[-1]}" for done in failed)
        raise UserError(
            f"{len(failed)} of {len(cells)} cells failed. The same command retries them.{listing}"
        )
