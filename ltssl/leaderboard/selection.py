"""Choosing each method's setting on the validation split. No test figure is read here."""

from dataclasses import replace
from statistics import fmean
from typing import TYPE_CHECKING

from ltssl.errors import UserError
from ltssl.formats.accuracy import class_mean
from ltssl.formats.identity import budget_of, recipe_of
from ltssl.formats.nested import canonical, flatten
from ltssl.formats.record import Record
from ltssl.leaderboard.names import distinctions, row_name
from ltssl.leaderboard.placing import grouped, is_frozen, weights_of

if TYPE_CHECKING:
    from ltssl.leaderboard.frame import Result


def selected(results: list["Result"]) -> list["Result"]:
    """Keep each method's best setting on each set of training images. A method then has one row."""
    if not any("validation" in one.record["metrics"] for one in results):
        raise UserError(
            "Selecting a setting needs a validation score, and no record has one. Train or evaluate with "
            "data.validation=0.2, or with data.validation=list where the data set has its own."
        )

    def contest(one: "Result") -> tuple[str, str]:
        images = canonical(one.data) if one.cut else one.record["data"]["fingerprints"]["train"]
        if is_frozen(one.record):  # other weights are another model, and no setting
            return one.row, images
        return canonical([contestant(one.record), sorted(one.record["config"]["plugins"])]), images

    kept = []
    for (row, _), rivals in grouped(results, contest).items():
        winners, said = _best(list(grouped(rivals, lambda one: one.row).values()))
        kept += [replace(one, row=row, chosen=said) for one in winners]
    return kept


def contestant(record: Record) -> str:
    """Give a key that is equal for all settings of one method, whatever its plug-ins."""
    return canonical([row_name(record["config"]["method"], ()), budget_of(record), weights_of(record)])


def _best(settings: list[list["Result"]]) -> tuple[list["Result"], str]:
    """Return the results of the best setting, and words that name it. A tie goes to the first."""
    if len(settings) == 1:
        return settings[0], "1 setting"
    scores = list(map(_scores, settings))
    if not (common := sorted(set.intersection(*map(set, scores)))):
        raise UserError(
            f"The {len(settings)} settings of {settings[0][0].name} have no seed in common that was scored "
            "on the same validation images. Give them all the same `data.validation`, or leave some out "
            "with --where."
        )
    means = [fmean(own[same] for same in common) for own in scores]
    best = means.index(max(means))
    values = distinctions([flatten(recipe_of(own[0].record)) for own in settings])[best]
    return settings[best], f"{values or 'the defaults'}, of {len(settings)} settings"


def validation_score(record: Record) -> float | None:
    """Return the validation class mean of the record's leading metric."""
    summary = next(iter((record["metrics"].get("validation") or {}).values()), None)
    return class_mean(summary) if summary else None


def _scores(results: list["Result"]) -> dict[str, float]:
    """Give the validation scores by seed, protocol and set of validation images."""
    return {
        canonical([record["config"]["seed"], record["data"]["validation"], record["hashes"]["protocol"]]): it
        for record in (one.record for one in results)
        if (it := validation_score(record)) is not None
    }
