"""Draw training curves, per-class accuracy, priors, swept keys and embeddings."""

import argparse
import sys
from pathlib import Path

from ltssl.cli.flags import add_overwrite_flag
from ltssl.cli.leaderboard import add_selection_flags, selection


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN_DIR", help="runs, or folders of them")
    parser.add_argument("--out", type=Path, help="default: plots/ inside the first RUN_DIR")
    add_overwrite_flag(parser)
    parser.add_argument(
        "--key",
        nargs="+",
        action="extend",
        default=[],
        help="draw the metric against this swept key: plugins.s2la.tau or just tau, ratio, size, ...",
    )
    parser.add_argument("--metric", help="as for leaderboard; default: the records' main accuracy")
    parser.add_argument(
        "--only",
        nargs="+",
        action="extend",
        default=[],
        metavar="FIGURE",
        help="any of curves, per_class, confusion, prior, nmi, sweep, embedding, label_budget, geometry",
    )
    add_selection_flags(parser)


def run(args: argparse.Namespace) -> None:
    from ltssl.plots import plot

    first = args.runs[0]
    written = plot(
        args.runs,
        args.out or (first if first.is_dir() else first.parent) / "plots",
        keys=args.key,
        metric=args.metric,
        only=args.only,
        asked=selection(args),
        overwrite=args.overwrite,
        warn=lambda problem: print(f"Warning: {problem}", file=sys.stderr),
    )
    print("\n".join(f"Wrote {path}" for path in written))
