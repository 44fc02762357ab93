"""Choosing each method's setting on the validation split. No test figure is read here."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean

from ltssl.errors import UserError
from ltssl.formats.accuracy import class_mean
from ltssl.formats.identity import recipe_of
from ltssl.formats.nested import canonical, flatten
from ltssl.formats.record import Record
from ltssl.leaderboard.names import distinctions, run_name

Contest = Mapping[str, Sequence[Record]]  # the records of each of a method's settings


def choose(contests: Sequence[Contest]) -> list[tuple[str, str]]:
    """Give the key of each contest's best setting, and words that name it. A tie goes to the first."""
    if not any("validation" in one["metrics"] for it in contests for own in it.values() for one in own):
        raise UserError(
            "Selecting a setting needs a validation score, and no record has one. Train or evaluate with "
            "data.validation=0.2, or with data.validation=list where the data set has its own."
        )
    return [
        _best(contest) if len(contest) > 1 else (next(iter(contest)), "1 setting") for contest in contests
    ]


def _best(contest: Contest) -> tuple[str, str]:
    scores = {key: _scores(contest[key]) for key in sorted(contest)}
    heads = [contest[key][0] for key in scores]
    if not (common := sorted(set.intersection(*map(set, scores.values())))):
        raise UserError(
            f"The {len(contest)} settings of {run_name(heads[0])} have no seed in common that was scored on "
            "the same validation images. Give them all the same `data.validation`, or leave some out with "
            "--where."
        )
    best = max(scores, key=lambda key: fmean(scores[key][same] for same in common))
    values = distinctions([flatten(recipe_of(record)) for record in heads])[list(scores).index(best)]
    return best, f"{values or 'the defaults'}, of {len(contest)} settings"


def validation_score(record: Record) -> float | None:
    """Return the validation class mean of the record's leading metric."""
    summary = next(iter((record["metrics"].get("validation") or {}).values()), None)
    return class_mean(summary) if summary else None


def _scores(records: Sequence[Record]) -> dict[str, float]:
    """Average the validation scores that have one seed and protocol, and one set of validation images."""
    found = defaultdict(list)
    for record in records:
        if (score := validation_score(record)) is not None:
            same = [record["config"]["seed"], record["data"]["validation"], record["hashes"]["protocol"]]
            found[canonical(same)].append(score)
    return {key: fmean(values) for key, values in found.items()}
