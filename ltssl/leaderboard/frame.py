"""The frame that all tables and figures are made from: each record, with its name and its place."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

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
from ltssl.leaderboard.selection import choose

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)
_OF_ONE_CUT = ("split_seed", "published_split")
_OF_PLUGINS = ("plugins", "pool", "schedule", "revisions")  # what a plug-in may change in its base's recipe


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


@dataclass(frozen=True)
class Result:
    """A record, which is never altered, and the keys that group it with others."""

    record: Record
    file: Path | None
    predictions: Callable[[], Predictions | None]
    table: str
    column: str  # the images that it trained and was tested on
    row: str
    family: str  # equal for a run with plug-ins and its base
    data: dict[str, Any]  # the settings of its column
    cut: str = ""  # which of its column's cuts it is, if they are pooled
    name: str = ""
    method: str = ""  # its name without its starting weights
    renamed: bool = False  # the user gave the whole name
    chosen: str = ""  # what selection says of its setting


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def frame_of(found: Found, asked: Arrangement, warn: Warn, gaps: bool = False) -> list[Result]:
    """Filter, place, select and name the records. `gaps` adds the robustness gaps that they give."""
    records = distinct(found.records)
    kept = asked.filters.records(records + derive_gaps(records) if gaps else records)
    results = [_placed(record, found, asked, warn) for record in kept]
    return _named(_selected(results) if asked.select and results else results, records, asked.names)


def _placed(record: Record, found: Found, asked: Arrangement, warn: Warn) -> Result:
    about, budget, recipe = record["data"], budget_of(record), recipe_of(record)
    data = {key: value for key, value in record["config"]["data"].items() if key not in ("pool", "pool_root")}
    column, cut = digest([images_of(about), evaluator_of(record)]), ""
    if asked.pool_splits:
        cuts = "official" if "published_split" in data else "seeded"
        data = {key: value for key, value in data.items() if key not in _OF_ONE_CUT} | {"cuts": cuts}
        target = evaluator_of(record).get("target")
        column, cut = digest([data, about["name"], about["class_names"], about["sizes"], target]), column
        if "pool" in recipe and record["config"]["data"].get("pool") == "unused":  # other images for each cut
            recipe["pool"] = recipe["pool"]["size"]
    if placing.is_frozen(record):
        row = digest([placing.recipe_in_effect(record), placing.network_of(record), budget["size"]])
    else:
        row = digest([recipe, budget])
    return Result(
        record,
        found.files.get(id(record)),
        found.predictions(record, warn),
        table=canonical(placing.shared_by_table(record, asked.compare)),
        column=column,
        row=row,
        family=digest([{key: value for key, value in recipe.items() if key not in _OF_PLUGINS}, budget]),
        data=data,
        cut=cut,
    )


def _selected(results: list[Result]) -> list[Result]:
    """Keep each method's best setting on each set of training images. A method then has one row."""

    def method(result: Result, plugins: bool = True) -> str:
        if placing.is_frozen(result.record):  # other weights are another model, and no setting
            return result.row
        config = result.record["config"]
        name = row_name(config["method"], config["plugins"] if plugins else ())
        return digest([name, budget_of(result.record), placing.weights_of(result.record)])

    def contest(result: Result) -> tuple[str, str]:
        return method(result), canonical(result.data) if result.cut else result.record["data"][
            "fingerprints"
        ]["train"]

    contests = [grouped(rivals, lambda one: one.row) for rivals in grouped(results, contest).values()]
    winners = choose([{row: [one.record for one in own] for row, own in rows.items()} for rows in contests])
    return [
        replace(one, row=method(one), family=method(one, plugins=False), chosen=said)
        for rows, (best, said) in zip(contests, winners, strict=True)
        for one in rows[best]
    ]


def _named(results: list[Result], records: Sequence[Record], names: Mapping[str, str]) -> list[Result]:
    """Name each result. A key of `names` is a method, plug-in or model, a run's name or a recipe hash.

    The name of a run without plug-ins also goes to the rows that add plug-ins to it.
    """
    models = _model_names(records)
    parts = {spelling: part for one in results if names for spelling, part in _parts(one.record).items()}
    everywhere, rows, families = {}, dict[str, str](), dict[str, str]()
    for given, text in names.items():
        if folded(given) in parts:
            everywhere[parts[folded(given)]] = text
            continue
        meant = [one for one in results if one.record["config"]["name"] == given]
        meant = meant or [one for one in results if one.record["hashes"]["recipe"].startswith(given)]
        if not meant:
            known = {*parts.values(), *(one.record["config"]["name"] for one in results)}
            raise unknown("method, run or recipe hash for --name:", given, known)
        rows |= {one.row: text for one in meant}
        families |= {one.family: text for one in meant if not one.record["config"]["plugins"]}

    def named(one: Result) -> Result:
        plugins, whole = one.record["config"]["plugins"], rows.get(one.row)
        if not whole and plugins and one.family in families:
            whole = row_name({"type": ""}, plugins, everywhere | {"": families[one.family]})
        name = run_name(one.record, everywhere, models.get(canonical(placing.weights_of(one.record))))
        method = row_name(one.record["config"]["method"], plugins, everywhere)
        return replace(one, name=whole or name, method=whole or method, renamed=bool(whole))

    return list(map(named, results))


def _model_names(records: Sequence[Record]) -> dict[str, str]:
    """Name each set of weights. A run holds only a file's digest, and the frozen model's record its name.

    Files of one name are told apart by their folders.
    """
    frozen = {canonical(placing.weights_of(one)): one for one in records if placing.is_pretrained_model(one)}
    names = {}
    for name, keys in grouped(frozen, lambda key: model_name(frozen[key]) or "").items():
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
