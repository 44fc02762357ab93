"""One HTML page that needs no other file and no network."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from ltssl.leaderboard import captions, commands
from ltssl.leaderboard.metrics import ACCURACY, main_stat
from ltssl.leaderboard.outputs.grid import Grid, interval
from ltssl.leaderboard.table import Table

PAGE = Path(__file__).parent / "page"


def render(tables: Sequence[Table]) -> str:
    return filled(
        PAGE / "page.html",
        tables=tables,
        interval=interval,
        commands=commands,
        machine=captions.machine,
        main_stat=main_stat,
        class_groups=(ACCURACY[-1], *ACCURACY[:3]),
    )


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
    page = templates.get_template(template.name).render(Grid=Grid, **values)
    return page.encode(errors="replace").decode()  # JSON can hold half of a surrogate pair; UTF-8 cannot
