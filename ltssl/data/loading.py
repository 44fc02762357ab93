"""From a config's `data` section to its data."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from ltssl.arguments import not_taken
from ltssl.data.longtail import groups_by_count, groups_by_rank
from ltssl.data.splits import Splits
from ltssl.registry import DATASETS, lookup
from ltssl.results.stored.ratio import rounded_ratio


@dataclass(frozen=True)
class AnyData:
    """The keys that every data set takes."""

    group_by: Literal["rank", "count"] | None = None


def load_splits(section: Mapping[str, Any]) -> Splits:
    """The data of a resolved `data` section."""
    kind = lookup(DATASETS, section["type"])
    common = not_taken(AnyData, kind, section)
    splits = kind(**{key: value for key, value in section.items() if key not in ("type", *common)}).load()
    if ratio := rounded_ratio(section, splits.class_counts):
        sizes = [count for count in splits.class_counts if count]
        warning = (
            f"The imbalance ratio is {ratio:g}, not {section['imbalance_ratio']:g}, because class sizes are "
            f"rounded to whole images: they run from {max(sizes):,} down to {min(sizes):,}."
        )
        splits.findings.warnings.append(warning)
    return _grouped(splits, AnyData(**common).group_by)


def _grouped(splits: Splits, group_by: str | None) -> Splits:
    if group_by is None or not splits.groups:
        return splits
    counts = np.array(splits.group_counts or splits.class_counts, dtype=np.int64)
    splits = replace(splits, groups=(groups_by_count if group_by == "count" else groups_by_rank)(counts))
    if (draw := splits.draw) is None:
        return splits
    return replace(splits, draw=replace(draw, again=lambda names: _grouped(draw.again(names), group_by)))
