"""Tables as text. Each format keeps a user's words as text."""

from collections.abc import Sequence

from ltssl.errors import unknown
from ltssl.leaderboard.outputs import csv, html, latex, markdown
from ltssl.leaderboard.table import Table

FORMATS = {
    "md": markdown.render,
    "text": markdown.render_plain,
    "csv": csv.render,
    "latex": latex.render,
    "html": html.render,
}


def render(tables: Sequence[Table], format: str = "md") -> str:
    if format not in FORMATS:
        raise unknown("format", format, FORMATS)
    return FORMATS[format](tables)
