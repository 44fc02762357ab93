"""Which images of a user's folder may be chosen, and which are drawn by chance to test on."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from ltssl.data.samples import Samples
from ltssl.errors import UserError, some

TEST_SHARE = 0.2


@dataclass(frozen=True)
class Candidates:
    """Rows of the samples: those to choose from, the labelled ones that guide the choice, and new tests."""

    free: np.ndarray
    known: np.ndarray
    test: np.ndarray


def candidates(
    samples: Samples,
    tested: Collection[str],
    broken: Collection[int],
    count: int,
    share: float | None,
    seed: int,
) -> Candidates:
    """`share` of `count` images are drawn for testing. `tested` names the images that a run holds out.

    No group has an image on both sides, and the labels of test images guide nothing.
    """
    labelled, copies = samples.labels >= 0, samples.copies
    groups = copies if samples.images.groups is None else samples.images.groups
    held = np.isin(samples.split, ["test", "other"]) | [name in tested for name in samples.images.names()]
    readable = ~np.isin(np.arange(len(copies)), list(broken))
    free, held = readable & ~np.isin(copies, copies[labelled | held]), np.isin(groups, groups[held])
    rows = np.flatnonzero(free)
    rows = np.sort(rows[np.unique(copies[rows], return_index=True)[1]])

    wanted, rng = round(count * _share(samples, count, share)), np.random.default_rng([seed, 1])
    testable = rows[~np.isin(groups[rows], groups[labelled & (samples.split != "test")])]
    # Testing costs an image's whole group, so draw within a share of the groups, those tested already first.
    ranks = np.where(held, -1, rng.permutation(groups.max() + 1)[groups])[testable]
    enough = min(max(wanted, round(len(rows) * wanted / count)), len(testable))
    testable = testable[ranks <= np.sort(ranks)[enough - 1]] if enough else testable
    test = rng.permutation(testable)[:wanted]

    rows = rows[~held[rows] & ~np.isin(groups[rows], groups[test])]
    if len(rows) + len(test) < count:
        less = "Lower --count" + " or --test-share" * bool(len(test) and not np.array_equal(groups, copies))
        if labelled.all():
            raise UserError(
                f"Every image has a label, such as {samples.class_names[0]}. If these are folders of "
                "patients or the like, set `data.label_column=False data.group_column=folder`."
            )
        raise UserError(
            f"Cannot choose {count:,} images: only {len(rows) + len(test):,} have no label, are no copy of "
            f"another and are in no test image's group. {less}, or add images."
        )
    return Candidates(rows, np.flatnonzero(labelled & readable & ~held), test)


def _share(samples: Samples, count: int, given: float | None) -> float:
    """Earlier rounds mark test rows in a table and nothing else. Any other stated split is the user's.

    Without a stated one, ltssl tests on a share of the labels. By default, no smaller set replaces that.
    """
    scored = (samples.split == "test") & (samples.labels >= 0)
    own = [origin for origin in set(samples.origins[scored]) if not origin.startswith("the test rows of ")]
    own += [origin for origin in set(samples.origins) if origin.startswith("the train rows of ")]
    if own and given:
        raise UserError(
            f"These images have a split of their own ({some(sorted(own), 3)}), which new test images would "
            "change. Leave --test-share out."
        )
    outnumbered = not scored.any() and np.count_nonzero(samples.labels >= 0) > count
    return given if given is not None else 0 if own or outnumbered else TEST_SHARE
