"""One HTML page that needs no other file and no network."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from ltssl.leaderboard import captions, commands
from ltssl.leaderboard.metrics import ACCURACY, main_stat
from ltssl.leaderboard.outputs import grid
from ltssl.leaderboard.table import Row, Table

PAGE = Path(__file__).parent / "page"
# The page escapes a user's words itself. This style only ever receives numbers.
_STYLE = grid.Style(best="<b>%s</b>", spread="<small> ± %s</small>", interval="<small> %s</small>")


def render(tables: Sequence[Table]) -> str:
    return filled(
        PAGE / "page.html",
        tables=tables,
        style=_STYLE,
        points=_points,
        commands=commands,
        machine=captions.machine,
        main_stat=main_stat,
        class_groups=(ACCURACY[-1], *ACCURACY[:3]),
    )


def _points(row: Row) -> dict[str, dict[str, list[float]]]:
    """Give the chart each mean of a row, followed by the ends of its interval."""
    return {
        key: {
            stat: [round(it, 3) for it in (cell.mean, *(cell.interval or ()))]
            for stat, cell in entry.cells.items()
        }
        for key, entry in row.entries.items()
    }


def filled(template: Path, **values: Any) -> str:
    """Fill in a page, escaping every value. It may include the styles and scripts in `PAGE`."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader([template.parent, PAGE]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    page = templates.get_template(template.name).render(grid=grid, **values)
    return page.encode(errors="replace").decode()  # JSON can hold half of a surrogate pair; UTF-8 cannot
