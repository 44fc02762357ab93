"""Choosing each method's setting on the validation split. No test figure is read here."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from ltssl.errors import UserError
from ltssl.formats.accuracy import class_mean
from ltssl.formats.identity import budget_of, recipe_of
from ltssl.formats.nested import canonical, flatten
from ltssl.formats.record import Record
from ltssl.leaderboard.names import distinctions, row_name

RULE = (
    "Each method shows only the setting with the highest class mean on the validation split, averaged over "
    "the seeds that all its settings have. Other networks, lengths and batches do not compete."
)


@dataclass(frozen=True)
class Choice:
    recipe: str
    tried: int
    values: str  # those that tell the chosen setting from the others

    def __str__(self) -> str:
        return f"{self.values or 'the defaults'}, of {self.tried} settings" if self.tried > 1 else "1 setting"


def contest_of(record: Record) -> str:
    """Equal for the runs of one method that differ only in their recipe and seed."""
    config = record["config"]
    name = row_name(config["method"], config["plugins"])
    outside = None if config["epochs"] else record["hashes"]["recipe"]  # other weights are another model
    return canonical([name, outside, budget_of(record), record["data"]["fingerprints"]["train"]])


def choose(records: Sequence[Record]) -> dict[str, Choice]:
    """For each contest."""
    if not any("validation" in record["metrics"] for record in records):
        raise UserError(
            "Selecting a setting needs a validation score, and no record has one. Train or evaluate with "
            "data.validation=0.2, or with data.validation=list where the data set has its own."
        )
    contests: dict[str, dict[str, list[Record]]] = defaultdict(lambda: defaultdict(list))
    for record in records:
        contests[contest_of(record)][record["hashes"]["recipe"]].append(record)
    return {contest: _best(dict(sorted(recipes.items()))) for contest, recipes in contests.items()}


def _best(recipes: dict[str, list[Record]]) -> Choice:
    """A tie goes to the first."""
    if len(recipes) == 1:
        return Choice(next(iter(recipes)), 1, "")
    scores = {recipe: _scores(records) for recipe, records in recipes.items()}
    heads = [records[0] for records in recipes.values()]
    if not (common := sorted(set.intersection(*map(set, scores.values())))):
        name = row_name(heads[0]["config"]["method"], heads[0]["config"]["plugins"])
        raise UserError(
            f"The {len(recipes)} settings of {name} have no seed in common that was scored on the same "
            "validation images. Give them all the same `data.validation`, or leave some out with --where."
        )
    best = max(scores, key=lambda recipe: fmean(scores[recipe][key] for key in common))
    values = distinctions([flatten(recipe_of(record)) for record in heads])
    return Choice(best, len(recipes), values[list(recipes).index(best)])


def validation_score(record: Record) -> float | None:
    """The class mean of the record's leading metric."""
    summary = next(iter((record["metrics"].get("validation") or {}).values()), None)
    return class_mean(summary) if summary else None


def _scores(records: list[Record]) -> dict[str, float]:
    found = defaultdict(list)
    for record in records:
        if (score := validation_score(record)) is not None:
            same = (
                record["config"]["seed"],
                record["data"]["validation"],
                record["evaluator"],
                record.get("cut"),
            )
            found[canonical(list(same))].append(score)
    return {key: fmean(values) for key, values in found.items()}
