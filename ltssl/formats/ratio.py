"""The imbalance ratio that a cut really has."""

from collections.abc import Mapping, Sequence
from typing import Any

_TOLERANCE = 0.05


def rounded_ratio(section: Mapping[str, Any], class_counts: Sequence[int]) -> float | None:
    """The ratio of `class_counts`, if rounding took it over 5% from what a `data` section asks for."""
    asked, sizes = section.get("imbalance_ratio"), [count for count in class_counts if count]
    if not isinstance(asked, int | float) or asked < 1 or not sizes or section.get("profile") == "balanced":
        return None
    if (
        section.get("published_split") or section.get("cuts") == "official"
    ):  # 450 down to 4 is what the field calls ratio 100
        return None
    ratio = max(sizes) / min(sizes)
    return round(ratio, 1) if abs(ratio / asked - 1) > _TOLERANCE else None
