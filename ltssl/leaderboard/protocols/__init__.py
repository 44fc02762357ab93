"""Protocols whose records make a table of their own shape."""

from collections.abc import Callable, Sequence

from ltssl.formats.record import Record
from ltssl.leaderboard.frame import Result
from ltssl.leaderboard.protocols.geometry import geometry_tables
from ltssl.leaderboard.protocols.label_budget import budget_tables
from ltssl.leaderboard.table import Table

OWN_TABLES: dict[str, Callable[[Sequence[Result]], list[Table]]] = {
    "label_budget": budget_tables,
    "geometry": geometry_tables,
}


def own_table(record: Record) -> str | None:
    """Return the record's key in `OWN_TABLES`, if it has one. A user's protocol of that name has none."""
    name = record["evaluator"]["name"]
    return name if name in OWN_TABLES and not record["evaluator"].get("own") else None
