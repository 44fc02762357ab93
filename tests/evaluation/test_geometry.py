"""The geometry protocol, against plain loops and on clusters whose answer is known."""

import json
import math
import shutil
from itertools import combinations
from pathlib import Path
from statistics import fmean

import numpy as np
import pytest
import tiny
import torch
from PIL import Image

import ltssl
from ltssl.evaluation.protocols import geometry
from ltssl.evaluation.protocols.geometry import geometry_of
from ltssl.formats.geometry import MEASURES
from ltssl.ops import simplex_etf


def unit(vector):
    return np.asarray(vector, float) / np.linalg.norm(np.asarray(vector, float))


def test_each_measure_agrees_with_a_plain_loop(monkeypatch):
    monkeypatch.setattr(geometry, "_BLOCK", 5)
    rng, own = np.random.default_rng(0), [1, 2, 4]
    features, views = rng.normal(size=(5, 4, 6)) + rng.normal(size=(5, 1, 6)), rng.normal(size=(2, 20, 6))
    found = geometry_of(torch.tensor(features), torch.tensor(views), {"few": own})
    points = [[unit(row) for row in rows] for rows in features]
    centres, together = [unit(sum(rows)) for rows in points], [row for k in own for row in points[k]]
    apart = [[math.dist(centres[k], centres[other]) for other in range(5) if other != k] for k in own]
    shares = (values := np.linalg.svd(together, compute_uv=False)) / values.sum()
    rows = [4 * k + i for k in own for i in range(4)]
    expected = {
        "spread": fmean(math.dist(*pair) for k in own for pair in combinations(points[k], 2)),
        "nearest": fmean(map(min, apart)),
        "alignment": fmean(math.dist(unit(views[0, row]), unit(views[1, row])) ** 2 for row in rows),
        "uniformity": math.log(fmean(math.exp(-2 * math.dist(*it) ** 2) for it in combinations(together, 2))),
        "centre_uniformity": math.log(fmean(math.exp(-2 * it**2) for row in apart for it in row)),
        "effective_rank": math.exp(-sum(share * math.log(share) for share in shares)),
    }
    assert found == pytest.approx({f"{name}_few": value for name, value in expected.items()}, rel=1e-5)


def measured(centres, **groups):
    """Of three identical images at each centre, whose views are opposite."""
    features = centres[:, None].repeat(1, 3, 1) * torch.tensor([1.0, 2, 7])[:, None]
    views = torch.stack([features.flatten(0, 1), -features.flatten(0, 1)])
    return geometry_of(features, views, groups or {"all": range(len(centres))})


def test_clusters_whose_answer_is_known():
    apart = [0, math.sqrt(2), 4, math.log((2 + 9 * math.exp(-4)) / 11), -4, 4]
    assert list(measured(torch.eye(4)).values()) == pytest.approx(apart, abs=1e-5)
    assert list(measured(torch.ones(4, 4)).values()) == pytest.approx([0, 0, 4, 0, 0, 1], abs=1e-5)
    simplex = measured(simplex_etf(8, 5, torch.Generator()).T)
    assert (simplex["centre_uniformity_all"], simplex["effective_rank_all"]) == pytest.approx(
        (-5, 4), abs=1e-4
    )
    crowded = measured(torch.eye(3)[[0, 1, 2, 2]], many=[0, 1], few=[2, 3])
    assert (crowded["nearest_many"], crowded["nearest_few"]) == pytest.approx((math.sqrt(2), 0))
    assert crowded["centre_uniformity_few"] == pytest.approx(math.log((1 + 2 * math.exp(-4)) / 3))


def test_a_large_class_counts_as_a_small_one_and_a_class_left_out_is_named(cli):
    rng = np.random.default_rng(0)
    for split, counts in (("train", (4, 4, 4)), ("test", (12, 3, 1))):
        for name, count in zip("abc", counts, strict=True):
            (folder := Path("images", split, name)).mkdir(parents=True)
            for number in range(count):
                Image.fromarray(rng.integers(0, 255, (16, 16, 3), np.uint8)).save(folder / f"{number}.png")
    for number in range(3):  # a copy is no further image
        shutil.copy(f"images/test/b/{number}.png", f"images/test/b/copy{number}.png")
    small = {"type": "cifar_resnet", "layers": (1, 1, 1, 1), "channels": (8, 8, 8, 8)}
    options = {"augment.size": 16, "backbone": small, "runtime.workers": 0}

    def evaluate(**settings):
        given = options | {"evaluation.geometry": settings}
        return ltssl.evaluate("untrained", protocol="geometry", data_root="images", cfg_options=given)

    record = evaluate()
    assert "of 3 test images a class, for 2 of 3 classes" in record["declared"]["spread_all"]["note"]
    assert record["metrics"]["effective_rank_all"] <= 6 and record["metrics"]["alignment_all"] > 0
    with pytest.raises(ltssl.UserError, match="two classes with 4 test images"):
        evaluate(per_class=4)
    with pytest.raises(ltssl.UserError, match="has a projector"):
        evaluate(space="projector")


def test_several_runs_give_one_table_and_one_figure(cli, finished):
    shutil.copytree(finished, "runs/a")
    ltssl.train(tiny.CONFIG, plugins=[], method="simclr", epochs=1, work_dir="runs/b")
    printed = cli("evaluate", "runs/a", "runs/b", "--protocol", "geometry").out
    assert printed.count("Effective rank") == 1 and "BCL + S²LA" in printed and "SimCLR" in printed
    record = ltssl.evaluate("runs/a", protocol="geometry")
    assert len(record["metrics"]) == 4 * len(MEASURES) and f"{record['metrics']['spread_few']:.3f}" in printed
    assert len(list(Path("runs/a/evaluations").glob("geometry-*"))) == 1  # it repeats exactly
    (stored,) = Path("runs/a/evaluations").glob("geometry-*")
    again = json.loads(stored.read_text())
    again["time"]["evaluate_seconds"] += 1
    Path("again.json").write_text(json.dumps(again))
    once, twice = (
        cli("leaderboard", "runs", *more, "--metric", "geometry").out for more in ([], ["again.json"])
    )
    assert once == twice  # a seed that was measured again is no second seed
    cli("plot", "runs", "--only", "geometry")
    assert Path("runs/plots/geometry.pdf").is_file() and "linear probe" in cli("report", "runs/a").out
    ltssl.evaluate("runs/a", protocol="geometry", cfg_options={"evaluation.geometry.space": "projector"})
    _, first, second = cli("leaderboard", "runs", "--metric", "geometry").out.split(
        "Geometry of the features"
    )
    assert "projector" not in first and "backbone" not in second and "projector" in second


def test_a_users_protocol_gets_the_views_and_the_projector(finished, register, tmp_path):
    seen = {}

    def spy(subject):
        seen["views"] = subject.projected().views(subject.test.subset(range(5)), 3)
        seen["backbone"], seen["projected"] = (
            it.features("test")[0] for it in (subject, subject.projected())
        )
        return {"width": seen["views"].shape[2]}

    ltssl.evaluate(finished, protocol=register(ltssl.EVALUATORS, "spy", spy), work_dir=tmp_path)
    assert seen["views"].shape == (3, 5, 128) and not torch.equal(*seen["views"][:2])
    prefix, head = "method.projector.", ltssl.nets.projector(16, 16, 128).eval()
    saved = tiny.checkpoint(finished)["state_dict"]
    head.load_state_dict(
        {key.removeprefix(prefix): it for key, it in saved.items() if key.startswith(prefix)}
    )
    tiny.assert_same_features(seen["projected"], head(torch.tensor(seen["backbone"])).detach().numpy())
