"""The frame that all tables and figures are made from: each record, with its name and its place."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ltssl.errors import unknown
from ltssl.formats.gap import derive_gaps
from ltssl.formats.identity import budget_of, evaluator_of, images_of, recipe_of
from ltssl.formats.loading import Found, Warn, distinct
from ltssl.formats.nested import canonical, digest
from ltssl.formats.predictions import Predictions
from ltssl.formats.record import Record
from ltssl.leaderboard import placing
from ltssl.leaderboard.filters import Filters
from ltssl.leaderboard.names import METHODS, PLUGINS, folded, model_name, row_name, run_name
from ltssl.leaderboard.selection import selected

_OF_ONE_CUT = ("split_seed", "published_split")


@dataclass(frozen=True)
class Arrangement:
    """The flags of `ltssl leaderboard` that choose and arrange the results."""

    filters: Filters = Filters()
    compare: bool = False
    pool_splits: bool = False
    select: bool = False
    names: Mapping[str, str] = field(default_factory=dict)
    against: str | None = None
    columns: Sequence[str] = ()


AS_THEY_ARE = Arrangement()


@dataclass
class Result:
    """A record, which is never altered, and the keys that group it with others."""

    record: Record
    file: Path | None
    predictions: Callable[[], Predictions | None]
    table: str
    column: str  # the images that it trained and was tested on
    row: str
    data: dict[str, Any]  # the settings of its column
    cut: str = ""  # which of its column's cuts it is, if they are pooled
    name: str = ""
    method: str = ""  # its name without its starting weights
    chosen: str = ""  # what selection says of its setting


def frame_of(
    found: Found, asked: Arrangement, warn: Warn, among: Callable[[Record], bool] = lambda _: True
) -> list[Result]:
    """Filter, place, name and select the records, with those that pairs of them give.

    Names and filters may be meant for any record, but only those that `among` accepts are kept.
    """
    records = distinct(found.records)
    kept = asked.filters.records(records + derive_gaps(records))
    results = [_placed(record, found, asked, warn) for record in kept if among(record)]
    _name(results, kept, _model_names(records), asked.names)
    return selected(results) if asked.select and results else results


def _placed(record: Record, found: Found, asked: Arrangement, warn: Warn) -> Result:
    about, budget, evaluator = record["data"], budget_of(record), evaluator_of(record)
    data = {key: value for key, value in record["config"]["data"].items() if key not in ("pool", "pool_root")}
    column, cut, recipe = digest([images_of(about), evaluator]), "", record["hashes"]["recipe"]
    if asked.pool_splits:
        cuts = "official" if "published_split" in data else "seeded"
        data = {key: value for key, value in data.items() if key not in _OF_ONE_CUT} | {"cuts": cuts}
        alike = [data, about["name"], about["class_names"], about["sizes"], evaluator.get("target")]
        column, cut = digest(alike), column
        if "pool" in record["config"] and record["config"]["data"].get("pool") == "unused":
            recipe = recipe_of(record) | {"pool": record["config"]["pool"]["size"]}  # each cut has its own
    if placing.is_frozen(record):
        row = digest([placing.recipe_in_effect(record), placing.network_of(record), budget["size"]])
    else:
        row = digest([recipe, budget])
    table = canonical(placing.shared_by_table(record, asked.compare))
    file, predictions = found.files.get(id(record)), found.predictions(record, warn)
    return Result(record, file, predictions, table, column, row, data, cut)


def _name(
    results: list[Result], records: Sequence[Record], models: Mapping[str, str], names: Mapping[str, str]
) -> None:
    """Name each result. A key of `names` is a method, plug-in or model, a run's name or a recipe hash."""
    parts = {spelling: part for record in records if names for spelling, part in _parts(record).items()}
    renamed_parts, renamed_rows = {}, dict[str, str]()
    for given, text in names.items():
        meant = [record for record in records if record["config"]["name"] == given]
        meant = meant or [record for record in records if record["hashes"]["recipe"].startswith(given)]
        if folded(given) in parts:
            renamed_parts[parts[folded(given)]] = text
        elif ids := set(map(id, meant)):
            renamed_rows |= {one.row: text for one in results if id(one.record) in ids}
        else:
            known = {*parts.values(), *(record["config"]["name"] for record in records)}
            raise unknown("method, run or recipe hash for --name:", given, known)
    for one in results:
        config, whole = one.record["config"], renamed_rows.get(one.row)
        model = models.get(canonical(placing.weights_of(one.record))) if models else None
        one.name = whole or run_name(one.record, renamed_parts, model)
        one.method = whole or row_name(config["method"], config["plugins"], renamed_parts)


def _model_names(records: Sequence[Record]) -> dict[str, str]:
    """Name each set of weights. A run holds only a file's digest, and the frozen model's record its name.

    Files of one name are told apart by their folders.
    """
    frozen = {canonical(placing.weights_of(one)): one for one in records if placing.is_pretrained_model(one)}
    names = {}
    for name, keys in placing.grouped(frozen, lambda key: model_name(frozen[key]) or "").items():
        for key in keys:
            folder = frozen[key].get("model", {}).get("folder")
            names[key] = f"{folder}/{name}" if folder and keys[1:] else name
    return names


def _parts(record: Record) -> dict[str, str]:
    """Map each spelling of the parts of a row's name to that part."""
    method, titles = record["config"]["method"], PLUGINS | METHODS
    base = method["base"].get("type") if isinstance(method.get("base"), dict) else None
    parts = filter(None, [method["type"], base, *record["config"]["plugins"], model_name(record)])
    return {folded(name): part for part in parts for name in (titles.get(part, part), part)}
