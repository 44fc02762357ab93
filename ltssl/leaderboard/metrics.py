"""What a table can show: each metric that the records declare, and their training time."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ltssl.errors import UserError, unknown
from ltssl.formats import metrics as stored
from ltssl.formats.accuracy import class_mean, is_unbalanced
from ltssl.formats.record import Record
from ltssl.formats.reported import Paper, metric_in
from ltssl.leaderboard.table import Stat

ALL, HEADLINE = "all", "headline"
CLASS_MEAN = Stat("class_mean", "Class mean")
ACCURACY = (
    Stat("many", "Many"),
    Stat("medium", "Medium"),
    Stat("few", "Few"),
    Stat("group_std", "Std", better=-1),
    Stat("avg", "Avg"),
    CLASS_MEAN,
)
_BETTER = {"higher": 1, "lower": -1, None: 0}


@dataclass(frozen=True)
class Measure:
    """A metric as tables show it. `key` is its full name in records, such as `knn` or `own.centroid`."""

    key: str
    title: str
    stats: tuple[Stat, ...]
    headline: bool = False
    is_difference: bool = False  # its figures always get an interval over seeds

    @property
    def name(self) -> str:
        section, _, name = self.key.partition(".")
        return section if name == _section(self.key).default else self.key

    @property
    def of_test_images(self) -> bool:
        return self.stats == ACCURACY and not self.key.startswith("validation.")

    def value(self, record: Record) -> Any:
        if self is TIME:  # every evaluation of a run repeats it: count the one that ends training
            return (
                record["time"]["train_seconds"] if record["evaluator"]["name"] in ("probe", "none") else None
            )
        section, name = self.key.partition(".")[0], stored.bare(self.key)
        value = (record["metrics"] if name == self.key else record["metrics"].get(section) or {}).get(name)
        # Two users' protocols may give an accuracy and a number of one name.
        return value if isinstance(value, dict) == (len(self.stats) > 1) else None

    def read(self, record: Record) -> dict[str, float | None] | None:
        """Return the value of each stat, or None if the record lacks this metric."""
        if (value := self.value(record)) is None:
            return None
        value = value | {CLASS_MEAN.key: class_mean(value)} if self.stats == ACCURACY else value
        return {stat.key: value[stat.key] if isinstance(value, dict) else value for stat in self.stats}

    def shown(self, records: Sequence[Record]) -> tuple[Stat, ...]:
        """Choose the stats to show. The class mean leads on an unbalanced test set, and else equals Avg."""
        others = tuple(stat for stat in self.stats if stat != CLASS_MEAN)
        return (CLASS_MEAN, *others) if others != self.stats and any(map(is_unbalanced, records)) else others


TIME = Measure("time", "training time", (Stat("seconds", "Seconds", -1, 1),))


def main_stat(stats: Sequence[Stat]) -> Stat:
    return next((stat for stat in stats if stat.key == CLASS_MEAN.key), stats[-1])


def _section(key: str) -> stored.Section:
    return stored.SECTIONS.get(key.partition(".")[0], stored.Section())


def _stat(key: str, declared: stored.Metric) -> Stat:
    return Stat(key, declared.title.partition(" of ")[0], _BETTER[declared.better], declared.digits)


def _metric(key: str, declared: stored.Metric, summary: bool) -> Measure:
    section = _section(key)
    title, headline = section.title.format(declared.title), declared.headline and section == stored.Section()
    if section.figures:
        return Measure(
            key, title, tuple(map(_stat, section.figures, section.figures.values())), is_difference=True
        )
    if summary:
        return Measure(key, f"{title} accuracy (%)", ACCURACY, headline)
    field = "value" if key.startswith("own.") else key.rpartition("_")[2]
    return Measure(key, title, (_stat(field, declared),), headline)


def metrics_of(records: Iterable[Record], papers: Iterable[Paper] = ()) -> list[Measure]:
    """List all that they hold: headline metrics first, and otherwise in the records' own order.

    If no record has a headline, the first metric of each counts as one.
    """
    records = list(records)
    seen: dict[tuple[str, bool], list[tuple[int, dict[str, Any]]]] = defaultdict(list)
    for record in records:
        for place, (key, value) in enumerate(stored.values_of(record["metrics"]).items()):
            seen[key, isinstance(value, dict)].append((place, record["declared"][key]))
    places = {}
    for (key, summary), uses in seen.items():
        # A user may declare a metric after its first records, so the fullest declaration counts.
        fullest = max((d for _, d in uses), key=lambda d: (d["headline"], bool(d["better"]), len(d["title"])))
        places[_metric(key, stored.Metric(**fullest), summary)] = max(place for place, _ in uses), -len(uses)
    found = sorted(places, key=lambda one: (not one.headline, one.is_difference, places[one], one.key))
    if not any(one.headline for one in found):
        found = [replace(one, headline=places[one][0] == 0 and not one.is_difference) for one in found]
    if any(TIME.value(record) is not None for record in records):
        found.append(TIME)
    published = {figure["metric"]: paper for paper in papers for figure in paper["figures"]}
    keys = {one.key for one in found}
    return found + [
        _metric(key, metric_in(it, key), True) for key, it in published.items() if key not in keys
    ]


def metrics_named(
    names: Iterable[str], known: Sequence[Measure], warn: Callable[[str], None]
) -> list[Measure]:
    """Pick those of `known` that `names` ask for. An unknown name is an error only if all are unknown."""
    found = {name: [metric for metric in known if _asks(name, metric)] for name in names}
    for name in (name for name in found if not found[name] and name not in (ALL, HEADLINE)):
        hint = str(unknown("metric", name, (metric.name.replace("own.", "") for metric in known)))
        problem = f"No record has the {hint.removeprefix('Unknown ')} {_section(name).needs}".strip()
        if not any(found.values()):
            raise UserError(problem)
        warn(problem)
    return list(dict.fromkeys(metric for metrics in found.values() for metric in metrics))


def _asks(name: str, metric: Measure) -> bool:
    spellings = ALL, metric.name, metric.key, metric.key.replace("own.", "", 1)
    return name in spellings or (name == HEADLINE and metric.headline)
