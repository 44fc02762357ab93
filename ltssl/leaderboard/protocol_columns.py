"""What each column is called, and what sets the columns apart."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from ltssl.formats.identity import evaluator_of
from ltssl.formats.nested import canonical, flatten
from ltssl.formats.ratio import rounded_ratio
from ltssl.formats.record import Record
from ltssl.leaderboard.names import DATA, brief, distinctions, in_order, rank
from ltssl.leaderboard.table import Column


def shots_name(shots: int | str) -> str:
    return "full-shot probe" if shots == "all" else f"{shots}-shot probe"


def hardware(record: Record) -> str:
    found = record["environment"].get("hardware")
    return ", ".join(map(brief, found.values())) if isinstance(found, dict) else brief(found)


def cut_name(ratio: Any, profile: Any) -> str:
    """`R100`, `R10 step`, or `balanced, size of R100`."""
    name = "" if ratio is None else f"R{brief(ratio)}"
    if profile == "balanced":
        return f"balanced, size of {name}" if name else "balanced"
    return name if profile in (None, "exp") else f"{name} {profile}".strip()


def columns(
    records: Mapping[str, Record], timed: bool, facts: Mapping[str, Sequence[str]] | None = None
) -> list[Column]:
    """A column for each key of `records`, in order, each with a title of its own that has its `facts`."""
    alike = defaultdict(list)
    for key, record in sorted(records.items(), key=lambda item: (_order(item[1]), item[0])):
        detail = ", ".join(filter(None, [_detail(record, timed), *(facts[key] if facts else ())]))
        alike[record["data"]["name"], detail].append(key)
    made = []
    for (name, detail), keys in alike.items():
        sections = [flatten(records[key]["config"]["data"]) for key in keys]
        extras = distinctions(
            [{k: v for k, v in data.items() if k not in ("pool", "pool_root")} for data in sections]
        )
        uses = Counter(extras)
        for key, extra in zip(keys, extras, strict=True):
            protocol = records[key]["hashes"]["protocol"]
            parts = detail, extra, f"protocol {protocol[:6]}" if uses[extra] > 1 else ""
            made.append(Column(key, name, ", ".join(filter(None, parts))))
    return made


def _detail(record: Record, timed: bool) -> str:
    data, target = record["config"]["data"], record["evaluator"].get("target")
    ratio = rounded_ratio(data, record["data"]["class_counts"])
    parts = (
        cut_name(data.get("imbalance_ratio"), data.get("profile"))
        + (f" ({ratio:g} after rounding)" if ratio else ""),
        f"split {data['published_split']}" if data.get("published_split") else "",
        f"{data['cuts']} cuts" if "cut" in record else "",
        f"subsample={brief(data['subsample'])}" if data.get("subsample") not in (None, 1) else "",
        f"tested on {target['name'].removeprefix('folder:')}" if target else "",
        hardware(record) if timed else "",
    )
    return ", ".join(filter(None, parts))


def _order(record: Record) -> tuple[Any, ...]:
    data = record["config"]["data"]
    ratio = in_order(data.get("imbalance_ratio"))[1]
    size = record["data"]["sizes"]["train"] or 0
    return rank(record["data"]["name"], DATA), data.get("profile") == "balanced", -ratio, -size


def what_differs(records: Mapping[str, Record]) -> str:
    """Which sets of images are not the same in all of a table's columns."""
    parts = {
        "training images": lambda record: record["data"]["fingerprints"]["train"],
        "probe images": lambda record: record["data"]["fingerprints"]["probe"],
        "test images": lambda record: record["data"]["fingerprints"]["test"],
        "class groups": lambda record: record["data"]["groups"],
        "target data set": lambda record: evaluator_of(record).get("target"),
        "balanced control": lambda record: record["evaluator"]["settings"].get("balanced"),
    }
    return ", ".join(
        name
        for name, get in parts.items()
        if len({canonical(get(record)) for record in records.values()}) > 1
    )
