"""Making a classifier follow how common the classes are, so that its answers can be counted.

By Bayes' rule, a classifier's logits change by the logarithm of the new frequencies over those it supposed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ltssl.formats import Record
from ltssl.leaderboard.names import is_own_data, tested_data

_NEVER = -30.0  # the shift of a class that the classifier saw no label of
_MISSED = 0.5  # the count of a class that a rule found and chance did not


@dataclass(frozen=True)
class Frequencies:
    """`shift` is added to the scored classifier's logits. `source` says which images were counted."""

    shift: list[float]
    source: str

    @property
    def unlearned(self) -> list[int]:
        return [index for index, shift in enumerate(self.shift) if shift == _NEVER]


def frequencies_for(record: Record, counts: Sequence[int] | None, adjustment: float) -> Frequencies:
    """Return the shift for a classifier of `record`, which was fitted to `counts` labels of each class.

    `adjustment` is 1 if their frequencies were taken out of its logits, and 0 if they were left in.
    """
    data = tested_data(record)
    fitted = np.array(counts or data["class_counts"])
    # A built-in data set's long tail may be artificial, so there only the classifier's own labels count.
    sample = np.array(data["class_counts"]) if is_own_data(record) else fitted
    source = f"the {sample.sum():,} labelled training images"
    if drawn := data.get("reading", {}).get("chance_counts"):
        if any(drawn):
            sample, source = np.array(drawn), f"the {sum(drawn):,} labelled images that were drawn by chance"
        else:
            source += ", which a rule chose and so hold too many rare ones"
    known, shift = fitted > 0, np.full(len(fitted), _NEVER)
    ratios = np.log(sample[known].clip(min=_MISSED)) - (1 - adjustment) * np.log(fitted[known])
    shift[known] = ratios - ratios.max()
    return Frequencies(shift.tolist(), source)
