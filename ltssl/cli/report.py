"""Show each class's recall, precision and commonest confusion."""

import argparse
from pathlib import Path

from ltssl.cli.flags import add_overwrite_flag
from ltssl.cli.leaderboard import skipped
from ltssl.errors import UserError
from ltssl.files import check_output, explaining_write, write_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", type=Path, metavar="RUN_DIR", help="or the file of one record")
    parser.add_argument("--metric", help="the accuracy to report; default: the record's first")
    parser.add_argument(
        "--out",
        nargs="+",
        action="extend",
        default=[],
        type=Path,
        metavar="FILE",
        help="write the report as .csv or .md, or the confusion matrix as .png, .pdf or .svg",
    )
    add_overwrite_flag(parser)


def run(args: argparse.Namespace) -> None:
    from ltssl.formats.own_files import is_table
    from ltssl.leaderboard.by_class import scored_in
    from ltssl.leaderboard.outputs.classes import as_csv, as_markdown

    scored = scored_in(args.path, args.metric, skipped)
    if not args.out:
        return print(as_markdown(scored), end="")

    from ltssl.formats.figures import RASTER, VECTOR, check_figure, save_figure
    from ltssl.plots import style
    from ltssl.plots.confusion import confusion

    texts, files = {".csv": as_csv, ".md": as_markdown}, [file.expanduser() for file in args.out]
    for file in files:
        if file.suffix.lower() in texts:
            check_output(file, is_table, args.overwrite)
            continue
        check_figure(file, args.overwrite, (*texts, *RASTER, *VECTOR))
        if scored.predictions is None:
            raise UserError(
                "A confusion matrix needs the record's predictions. `ltssl evaluate` writes them."
            )
    for file in files:
        if render := texts.get(file.suffix.lower()):
            with explaining_write(file):
                write_text(file, render(scored))
        else:
            with style.applied():
                save_figure(confusion(scored), file)
        print(f"Wrote {file}")
