"""One HTML page that needs no other file and no network."""

from collections.abc import Sequence
from pathlib import Path

import jinja2

from ltssl.leaderboard import captions, commands
from ltssl.leaderboard.metrics import ACCURACY, main_stat
from ltssl.leaderboard.outputs.grid import Grid, interval
from ltssl.leaderboard.table import Table

PAGE = Path(__file__).parent / "page"


def render(tables: Sequence[Table]) -> str:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(PAGE),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    page = templates.get_template("page.html").render(
        tables=tables,
        Grid=Grid,
        interval=interval,
        commands=commands,
        machine=captions.machine,
        main_stat=main_stat,
        class_groups=(ACCURACY[-1], *ACCURACY[:3]),
        style=(PAGE / "page.css").read_text(encoding="utf-8"),
        script=(PAGE / "page.js").read_text(encoding="utf-8"),
    )
    return page.encode(errors="replace").decode()  # JSON can hold half of a surrogate pair; UTF-8 cannot
