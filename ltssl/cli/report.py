"""Show how a run did on each class, or put it on one web page with its images."""

import argparse
from collections.abc import Callable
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
        help="the page as .html, the classes as .csv or .md, or the confusion matrix as .png, .pdf or .svg",
    )
    parser.add_argument("--data-root", type=Path, metavar="DIR", help="the page's images, if they have moved")
    parser.add_argument("--no-images", action="store_true", help="show and name no image on the page")
    add_overwrite_flag(parser)


def run(args: argparse.Namespace) -> None:
    from ltssl.formats.own_files import is_table
    from ltssl.leaderboard.by_class import Scored, scored_in
    from ltssl.leaderboard.outputs.classes import as_csv, as_markdown

    scored = scored_in(args.path, args.metric, skipped)
    if not args.out:
        return print(as_markdown(scored), end="")

    from ltssl.formats.figures import RASTER, VECTOR, check_figure, save_figure
    from ltssl.plots import style
    from ltssl.plots.confusion import confusion

    def as_page(scored: Scored) -> str:
        from ltssl.reporting.page import page  # it needs torch, which is slow to import

        return page(scored, args.data_root, images=not args.no_images)

    texts: dict[str, Callable[[Scored], str]] = {".html": as_page, ".csv": as_csv, ".md": as_markdown}
    files = [file.expanduser() for file in args.out]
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
            text = render(scored)
            with explaining_write(file):
                write_text(file, text)
        else:
            with style.applied():
                save_figure(confusion(scored), file)
        print(f"Wrote {file}")
