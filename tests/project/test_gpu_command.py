"""benchmarks/gpu.py: its order, its time limit and its rehearsal."""

import argparse
import importlib
import io
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tiny
from PIL import Image

from ltssl.config.code import revisions
from ltssl.config.shared import shared

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
ORDER = [
    "check",
    "step-simclr_s2la",
    "simclr_s2la_cifar100_lt_r100-seed0",
    "step-bcl_s2la",
    "bcl_s2la_cifar100_lt_r100-seed0",
    "step-baseline",
    "bcl_cifar100_lt_r100-seed0",
    "simclr_cifar100_lt_r100-seed0",
    "schedule_control",
    "tau0",
    "step-imagenet",
    "step-imagenet-resident",
    "tests",
    "focal_s2la_cifar100_lt_r100-seed0",
]


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    return importlib.import_module


@pytest.fixture
def plan(script, cards, tmp_path, monkeypatch):
    cards()
    gpu = script("gpu")
    monkeypatch.setattr(gpu, "SHARED", tmp_path / "shared")
    monkeypatch.setattr(gpu, "_training_images", lambda section: 10_847)
    flags = dict(rehearse=False, share=False, out=tmp_path, data_root=None, jpegs=None, cfg_options=[])
    return gpu.Plan(argparse.Namespace(**flags))


def test_a_stage_that_fails_hangs_or_cannot_fit_stops_no_other(script, tmp_path, capsys):
    stages = script("stages")

    def stage(name, code, seconds=5):
        path = tmp_path / name
        held = lambda: path.read_text().strip() if path.exists() else None  # noqa: E731
        return stages.Stage(
            name, lambda: [sys.executable, "-c", code], lambda: seconds, held, path.write_text
        )

    listed = [
        stage("broken", "raise SystemExit('no luck')"),
        stage("hung", "import time; time.sleep(600)", seconds=0.1),
        stage("long", f"open({str(tmp_path / 'started')!r}, 'w')", seconds=3600),
        stage("fine", "print(42)"),
    ]
    for state in ("done", "held"):
        assert stages.run_stages(listed, tmp_path / "logs", time.monotonic() + 120) == 2
        broken, hung, long, fine = capsys.readouterr().out.splitlines()
        assert broken.startswith("FAILED   broken: status 1. no luck")
        assert hung.startswith("FAILED   hung: stopped unfinished")
        assert long.startswith("no time  long: needs about 60.0 min")
        assert fine.startswith(f"{state}     fine: 42")
    assert not (tmp_path / "started").exists()


def test_the_order_and_what_a_run_is_expected_to_take(plan):
    stages = list(plan.stages())
    assert [stage.name for stage in stages[: len(ORDER)]] == ORDER
    assert len({stage.name for stage in stages}) == len(stages) == 9 + 8 * 3 * 3
    assert plan.controls[0].path == plan.cells[0].path and len(plan.controls[0].siblings) == 3
    plan.timings.mkdir(parents=True)
    (plan.timings / "step-simclr_s2la.json").write_text('{"step": 0.2}')
    assert 21_000 * 0.2 < stages[2].seconds() < 21_000 * 0.2 * 1.2


@pytest.mark.parametrize(
    ("passing", "compiled", "recorded"),
    [
        ("check-eager", False, True),
        ("check-no-graph", True, False),
        ("check-plain", False, False),
        (None, True, True),
    ],
)
def test_a_failed_check_moves_the_stages_only_to_a_path_that_passes(plan, passing, compiled, recorded):
    fast, tried = plan.timings, []
    for stage in plan.checks():
        tried.append(stage.name)
        stage.command()
        if stage.name == passing:
            stage.keep('{"loss_gap": 0, "cosine": 1, "path": ""}')
    order = ["check", "check-eager", "check-no-graph", "check-plain"]
    assert tried == order[: order.index(passing or "check-plain") + 1]
    assert plan.trusted == bool(passing) == (plan.timings != fast)
    command = plan.run(plan.cells[0]).command()
    assert ("runtime.compile=False" not in command) == compiled
    assert ("runtime.graph=False" not in command) == recorded
    assert next(plan.checks()).name == (passing or "check")


def test_the_check_compares_like_with_like(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS / "speed")
    agreement = importlib.import_module("agreement")
    options = {"runtime.device": "cpu", "runtime.precision": "bf16", "backbone.channels": [4, 4, 4, 4]}
    case = dict(config="bcl_s2la_digits_lt", data_root=None, options=options | {"batch_size": 8}, steps=2)
    figures = agreement.compare(case)
    assert figures["loss_gap"] == 0 < figures["rounding_gap"] and agreement.agrees(figures)
    assert agreement.agrees(figures | dict(loss_gap=0.04, rounding_gap=0.026))
    assert not agreement.agrees(figures | dict(loss_gap=0.04, rounding_gap=0.001))
    assert not agreement.agrees(figures | dict(cosine=0.5))
    assert not agreement.agrees(figures | dict(loss_gap=float("nan")))


def test_a_shared_cell_is_not_run_again(plan):
    cell = plan.cells[0]
    record = {
        "config": shared(cell.config),
        "revisions": revisions(cell.config),
        "metrics": {"linear": {"avg": 50}},
    }
    plan.shared.append(record | {"evaluator": {"name": "probe"}})
    assert plan.result(cell) is None
    plan.shared.append(record | {"evaluator": {"name": "standardized"}})
    assert [other for other in plan.cells if plan.result(other)] == [cell]


def encoded(pixels, kind):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, kind)
    return file.getvalue()


@pytest.mark.long
def test_the_rehearsal_runs_every_stage_once(tmp_path):
    noise = np.random.default_rng(0).integers(256, size=(997, 32, 32, 3), dtype=np.uint8)
    images = [{"bytes": encoded(pixels, "png"), "path": None} for pixels in noise]
    for folder in ("cifar100", "imagenet-jpegs"):
        (tmp_path / folder).mkdir()
    for part, count in (("train", 50_000), ("test", 200)):
        table = {
            "img": [images[row % len(images)] for row in range(count)],
            "fine_label": np.arange(count) % 100,
        }
        pq.write_table(pa.table(table), tmp_path / f"cifar100/{part}.parquet")
    (tmp_path / "imagenet-jpegs/one.jpg").write_bytes(encoded(np.tile(noise[0], (4, 4, 1)), "jpeg"))
    flags, out = [BENCHMARKS / "gpu.py", "--rehearse", "--out", tmp_path / "out"], tmp_path / "out/rehearsal"
    for state in ("done", "held"):
        output = tiny.finish(
            tiny.start(*flags, command=[sys.executable], LTSSL_DATA=str(tmp_path)), seconds=900
        )
        assert [line.split()[1][:-1] for line in output.splitlines() if line.startswith(state)] == ORDER
    assert len(list(out.glob("runs/*/seed0/result.json"))) == 7
    assert "Resuming after epoch 1" in (out / "logs/tau0.log").read_text()
