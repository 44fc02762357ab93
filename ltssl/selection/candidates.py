"""Which images of a user's folder may be chosen, and which are drawn by chance to test on."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from ltssl.data.manifest import Manifest
from ltssl.data.splitter import numbered
from ltssl.errors import UserError, some

TEST_SHARE = 0.2


@dataclass(frozen=True)
class Candidates:
    """Rows of a manifest: those to choose from, the labelled ones that guide the choice, and new tests."""

    free: np.ndarray
    known: np.ndarray
    test: np.ndarray


def candidates(
    manifest: Manifest,
    listed: Collection[str],
    broken: Collection[int],
    count: int,
    share: float | None,
    seed: int,
) -> Candidates:
    """Draw `share` of `count` images for testing. Other sheets have the `listed` paths.

    No group has an image on both sides, and the labels of test images guide nothing.
    """
    table, labelled, groups = manifest.rows, manifest.labels >= 0, manifest.groups
    copies, test = numbered(table["digest"]), (table["split"] == "test").to_numpy()
    # Others of a test image's group are unused, but may be tested too.
    held = test | ((table["split"] == "unused").to_numpy() & ~np.isin(groups, groups[test]))
    offered = (table["in_round"] | table["path"].isin(listed)).to_numpy()
    readable = ~np.isin(np.arange(len(copies)), list(broken))
    free = readable & ~np.isin(copies, copies[labelled | held | offered])
    learned_from, held = (labelled | offered) & ~held, np.isin(groups, groups[held])
    rows = np.flatnonzero(free)
    rows = np.sort(rows[np.unique(copies[rows], return_index=True)[1]])

    wanted, rng = round(count * _share(manifest, count, share)), np.random.default_rng([seed, 1])
    testable = rows[~np.isin(groups[rows], groups[learned_from])]
    # Testing costs an image's whole group, so draw within a share of the groups, those tested already first.
    ranks = np.where(held, -1, rng.permutation(groups.max() + 1)[groups])[testable]
    enough = min(max(wanted, round(len(rows) * wanted / count)), len(testable))
    testable = testable[ranks <= np.sort(ranks)[enough - 1]] if enough else testable
    test = rng.permutation(testable)[:wanted]

    rows = rows[~held[rows] & ~np.isin(groups[rows], groups[test])]
    if len(rows) + len(test) < count:
        grouped = len(test) and (table["group"] != "").any()
        less = "Lower --count or --test-share" if grouped else "Lower --count"
        if labelled.all():
            raise UserError(
                f"Every image has a label, such as {manifest.class_names[0]}. If these are folders of "
                "patients or the like, set `data.label_column=False data.group_column=folder`."
            )
        raise UserError(
            f"Cannot choose {count:,} images: only {len(rows) + len(test):,} have no label, are in no other "
            f"sheet, are no copy of another and are in no test image's group. {less}, or add images."
        )
    return Candidates(rows, np.flatnonzero(labelled & readable & ~held), test)


def _share(manifest: Manifest, count: int, given: float | None) -> float:
    """Draw none by default where the user has a split, or where many labels already give test images."""
    rows, labelled = manifest.rows, manifest.labels >= 0
    if manifest.stated and given:
        origins = some(sorted(rows["origin"][rows["split"] == "test"].unique()), 3)
        raise UserError(
            f"These images have a split of their own ({origins}), which new test images would change. Leave "
            "--test-share out."
        )
    if given is not None:
        return given
    enough = np.count_nonzero(labelled & ~rows["in_round"]) > count
    return 0 if manifest.stated or enough else TEST_SHARE
