"""The names that `--name` gives, and those that adapted runs take from their frozen starts."""

from collections.abc import Mapping, Sequence

from ltssl.errors import unknown
from ltssl.formats.identity import recipe_of, starts_from_weights
from ltssl.formats.nested import canonical
from ltssl.formats.record import Record
from ltssl.leaderboard.names import METHODS, PLUGINS, folded, model_name, row_name
from ltssl.leaderboard.pairing import family
from ltssl.leaderboard.placing import is_frozen, is_pretrained_model, row_of, weights_of


def with_starts(records: Sequence[Record]) -> list[Record]:
    """A record holds only the digest of a file of weights. The frozen model's record has its name."""
    known = {canonical(weights_of(one)): model_name(one) for one in records if is_pretrained_model(one)}
    return [
        one | {"start": known.get(canonical(weights_of(one)))} if starts_from_weights(one["config"]) else one
        for one in records
    ]


def renamed(records: Sequence[Record], names: Mapping[str, str]) -> list[Record]:
    """A key of `names` is a method, a plug-in or a model, or else a run's name or the start of a recipe hash.

    The name of a run without plug-ins also goes to the rows that add plug-ins to it.
    """
    if not names:
        return list(records)
    parts = {spelling: part for record in records for spelling, part in _parts(record).items()}
    everywhere, labels, families = {}, dict[str, str](), dict[str, str]()
    for given, text in names.items():
        if part := parts.get(folded(given)):
            everywhere[part] = text
            continue
        found = [record for record in records if record["config"]["name"] == given]
        found = found or [record for record in records if record["hashes"]["recipe"].startswith(given)]
        if not found:
            known = {*parts.values(), *(record["config"]["name"] for record in records)}
            raise unknown("method, run or recipe hash for --name:", given, known)
        labels |= dict.fromkeys(map(row_of, found), text)
        plain = [record for record in found if not (record["config"]["plugins"] or is_frozen(record))]
        families |= {family(recipe_of(record)): text for record in plain}

    made = []
    for record in records:
        label, plugins = labels.get(row_of(record)), record["config"]["plugins"]
        if not label and plugins and (base := families.get(family(recipe_of(record)))):
            label = row_name({"type": ""}, plugins, everywhere | {"": base})
        made.append(record | {"names": everywhere} | ({"label": label} if label else {}))
    return made


def _parts(record: Record) -> dict[str, str]:
    """What a row's name is made of, by each way to spell it."""
    method, plugins = record["config"]["method"], record["config"]["plugins"]
    base = method.get("base")
    parts = [
        method["type"],
        *plugins,
        model_name(record),
        base.get("type") if isinstance(base, dict) else None,
    ]
    shown = PLUGINS | METHODS
    return {folded(name): part for part in parts if part for name in (shown.get(part, part), part)}
