import re

import numpy as np
import pytest

from ltssl.data.longtail import Cut, few_shot, groups_by_count, groups_by_rank
from ltssl.errors import UserError


def shuffled(counts):
    return np.random.default_rng(0).permutation(np.repeat(np.arange(len(counts)), counts))


def sizes(cut, available):
    labels = shuffled(available)
    return np.bincount(labels[cut.apply(labels, len(available))[0]]).tolist()


@pytest.mark.parametrize(
    "classes, ratio, total", [(100, 100, 10_847), (100, 50, 12_608), (100, 10, 19_573), (10, 100, 12_406)]
)
def test_the_cut_is_the_usual_one(classes, ratio, total):
    head = 50_000 // classes
    labels, rng, expected = shuffled([head] * classes), np.random.RandomState(0), []
    for label in range(classes):
        members = np.where(labels == label)[0]
        rng.shuffle(members)
        expected += members[: int(head * (1 / ratio) ** (label / (classes - 1)))].tolist()
    rows, groups = Cut(ratio).apply(labels, classes)
    assert rows.tolist() == expected and len(rows) == total
    assert [len(group) for group in groups.values()] == {100: [34, 33, 33], 10: [4, 3, 3]}[classes]


def test_step_profile():
    assert sizes(Cut(10, "step"), [100] * 6) == [100, 100, 100, 10, 10, 10]


def test_pareto_profile_follows_the_density():
    from scipy.stats import pareto

    density = pareto(6).pdf(np.linspace(1, 50 ** (1 / 7), 20))
    assert sizes(Cut(50, "pareto"), [1000] * 20) == pytest.approx(1000 * density / density[0], abs=1)


@pytest.mark.parametrize("subsample", [1, 0.75, 0.125])
def test_the_balanced_control_has_the_same_total_and_groups(subsample):
    labels = shuffled([500] * 100)
    tail, tail_groups = Cut(100, "exp", subsample).apply(labels, 100)
    level, groups = Cut(100, "balanced", subsample).apply(labels, 100)
    assert len(level) == len(tail) == pytest.approx(10_847 * subsample, rel=0.05)
    assert np.ptp(np.bincount(labels[level])) <= 1 and groups == tail_groups
    assert set(labels[tail]) == set(range(100))
    assert set(tail) <= set(Cut(100).apply(labels, 100)[0])


def test_uneven_classes_keep_their_order_and_get_the_exact_ratio():
    assert sizes(Cut(4), [5, 100, 50]) == [5, 20, 10]
    assert sizes(Cut(100), [5, 100, 50]) == [1, 100, 10]
    assert sizes(Cut(None), [5, 100, 50]) == [5, 100, 50]


@pytest.mark.parametrize("profile", ["exp", "step", "pareto"])
def test_the_advised_ratio_works_and_no_higher_one_does(profile):
    rng, advised = np.random.default_rng(0), 0
    for _ in range(40):
        available = [1, *rng.integers(1, 60, rng.integers(1, 6)).tolist()]
        try:
            assert min(sizes(Cut(30, profile), available)) == 1
        except UserError as error:
            best, advised = int(re.search(r"Use (\d+),", str(error))[1]), advised + 1
            found = sizes(Cut(best, profile), available)
            assert min(found) >= 1 and max(found) == best
            for ratio in range(best + 1, 30):
                with pytest.raises(UserError, match=f"Use {best},"):
                    sizes(Cut(ratio, profile), available)
    assert advised > 5


def test_classes_without_images_belong_to_no_group():
    counts = np.array([0, 120, 0, 30, 2, 0, 0])
    assert groups_by_rank(counts) == groups_by_count(counts) == {"many": [1], "medium": [3], "few": [4]}


def test_impossible_cuts_say_why():
    with pytest.raises(UserError, match="Use 100,"):
        sizes(Cut(101), [100, 100])
    with pytest.raises(UserError, match="1 or more"):
        Cut(0.01)
    with pytest.raises(UserError, match="needs a ratio"):
        Cut(None, "step")
    with pytest.raises(UserError, match="smallest class has 5"):
        sizes(Cut(20, "balanced"), [100, 5])


def test_group_boundaries():
    assert groups_by_count(np.array([101, 100, 20, 19])) == {"many": [0], "medium": [1, 2], "few": [3]}
    assert groups_by_rank(np.array([3, 9, 3, 3])) == {"many": [0, 1], "medium": [2], "few": [3]}
    assert groups_by_rank(np.array([3, 9]))["few"] == []


def test_few_shot_takes_all_of_a_small_class():
    labels = shuffled([9, 2, 5])
    rows = few_shot(labels, 3, 0)
    assert np.bincount(labels[rows]).tolist() == [3, 2, 3] and len(set(rows)) == 8
