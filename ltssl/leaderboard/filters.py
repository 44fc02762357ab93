"""Choosing which records and published figures enter a table."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ltssl.errors import UserError, unknown
from ltssl.formats.nested import canonical, flatten
from ltssl.formats.record import Record
from ltssl.leaderboard.names import data_name


@dataclass(frozen=True)
class Filters:
    """Every filter that is given must hold; any one of its values will do.

    `plugins` may hold `none`, for runs without one. `where` holds `dotted.key=value` conditions on
    the config. Published figures have no seed and no config, so they ignore `seeds` and `where`.
    """

    methods: Sequence[str] = ()
    plugins: Sequence[str] = ()
    data: Sequence[str] = ()
    ratios: Sequence[float] = ()
    seeds: Sequence[int] = ()
    where: Sequence[str] = ()

    def records(self, records: Sequence[Record]) -> list[Record]:
        if self.where and records:
            records = _where(records, self.where)
        return [record for record in records if self._keeps(record)]

    def _keeps(self, record: Record) -> bool:
        config = record["config"]
        return (not self.seeds or config["seed"] in self.seeds) and self.keeps_figure(
            {
                "method": config["method"]["type"],
                "plugins": config["plugins"],
                "data": record["data"]["name"],
                "ratio": config["data"].get("imbalance_ratio"),
            }
        )

    def keeps_figure(self, figure: Mapping[str, Any]) -> bool:
        name = figure["data"]
        spellings = name, name.removesuffix("_lt"), data_name(name), *name.split(":", 1)
        return (
            (not self.methods or figure["method"] in self.methods)
            and (not self.plugins or any(given in self.plugins for given in figure["plugins"] or ["none"]))
            and (not self.data or any(spelling in self.data for spelling in spellings))
            and (not self.ratios or figure.get("ratio") in self.ratios)
        )


def _where(records: Sequence[Record], conditions: Sequence[str]) -> list[Record]:
    flats = [flatten(record["config"]) for record in records]
    known = {key for flat in flats for key in flat}
    wanted: dict[str, set[str]] = defaultdict(set)
    for condition in conditions:
        key, equals, text = condition.partition("=")
        if not equals:
            raise UserError(f"The condition {condition!r} has no value. Write KEY=VALUE, as in epochs=1000.")
        endings = [name for name in known if name.endswith(f".{key}")]
        key = endings[0] if key not in known and len(endings) == 1 else key
        if key not in known:
            raise unknown("config key", key, endings or known)
        wanted[key] |= {canonical(text), canonical(_parse(text))}
    return [
        record
        for record, flat in zip(records, flats, strict=True)
        if all(canonical(flat.get(key)) in values for key, values in wanted.items())
    ]


def _parse(text: str) -> Any:
    """Read `text` as JSON or as a Python constant, or else keep it as text."""
    try:
        return json.loads({"none": "null", "true": "true", "false": "false"}.get(text.lower(), text))
    except ValueError:
        return text
