"""The parts of a checkout's documents that are made from its shared records.

Each lies between `<!-- KIND: FLAGS -->` and `<!-- end -->`, where FLAGS are those of `ltssl leaderboard`. A
`table` is the tables that they give, an `answer` a benchmark's best result, and a `figure` its chart.
"""

import argparse
import os
import re
import shlex
from dataclasses import replace
from pathlib import Path

from ltssl.cli import leaderboard
from ltssl.errors import UserError
from ltssl.files import write_text
from ltssl.formats.loading import Found, find
from ltssl.leaderboard.outputs import markdown
from ltssl.leaderboard.sharing import FOLDER

PAGES = (Path("docs/benchmarks/results.md"), Path("README.md"))
FIGURES = Path("docs/figures")
_PART = re.compile(
    r"^(<!-- (table|answer|figure): (.*) -->\n)(?:(?!<!-- ).*\n)*(<!-- end -->)?", re.MULTILINE
)


def checkout_of(folder: Path) -> Path | None:
    """Return the checkout of which `folder` holds the shared records, if there is one."""
    folder = folder.resolve()
    root = folder.parent.parent
    return root if folder == root / FOLDER and (root / PAGES[0]).is_file() else None


def stale_pages(root: Path, write: bool = False) -> list[Path]:
    """List the pages that do not show the shared records. `write` mends them, and draws the figures anew."""
    found = find(root / FOLDER if (root / FOLDER).is_dir() else [], warn=lambda _: None)
    stale = []
    for page in (root / name for name in PAGES if (root / name).is_file()):
        text = current = page.read_text(encoding="utf-8")
        for part in _PART.finditer(text):
            if not part[4]:
                raise UserError(f"In {page}, {part[1].strip()} has lost its line <!-- end -->. Put it back.")
            made = _made(part[2], part[3], found, root, page, write)
            current = current.replace(part[0], f"{part[1]}\n{made.strip()}\n\n{part[4]}")
        if current != text:
            stale.append(page)
            if write:
                write_text(page, current)
    return stale


def _made(kind: str, flags: str, found: Found, root: Path, page: Path, draw: bool) -> str:
    parser = argparse.ArgumentParser(f"{page.name}: <!-- {kind}")
    leaderboard.add_arguments(parser)
    args = parser.parse_args([str(root / FOLDER), *shlex.split(flags)])
    if not (args.benchmark or leaderboard.selection(args).filters.records(found.records)):
        return "No record has been shared for this table yet."
    tables = leaderboard.tables_of(args, found)
    if kind == "answer":
        return markdown.escape(tables[0].answer)
    if kind == "table":
        return markdown.render([replace(table, title="") for table in tables])
    file = root / FIGURES / f"{tables[0].name}.png"
    if draw:
        from ltssl.plots.ranking import save_ranking

        save_ranking(tables[0], [file])
    return f"![{markdown.escape(tables[0].title)}]({os.path.relpath(file, page.parent)})"
