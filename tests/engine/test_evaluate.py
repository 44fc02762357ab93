import shutil
from pathlib import Path

import pytest
import tiny
import torch
import trees

import ltssl
from ltssl.formats import read_record
from ltssl.runs import load_run


@pytest.fixture
def run(cli, finished):
    return Path(shutil.copytree(finished, "run"))


def test_evaluating_again_repeats_the_result_and_replaces_nothing(run):
    before = tiny.contents(run)
    record, first = ltssl.evaluate(run), read_record(run / "result.json")
    assert (record["metrics"], record["hashes"]) == (first["metrics"], first["hashes"])
    assert tiny.contents(run) == before


def test_each_protocol_gets_a_record_and_a_protocol_hash_of_its_own(cli, run, tmp_path):
    shown = cli("evaluate", run, "--protocol", "standardized").out
    assert "Linear probe" in shown
    assert "Standardised linear probe" in shown
    cli("evaluate", run, "--protocol", "finetune")
    cli("evaluate", run, "--protocol", "transfer", "--target", trees.folder(tmp_path / "birds").root)
    cli(
        "evaluate",
        run,
        "--protocol",
        "transfer",
        "--target",
        trees.folder(tmp_path / "cars", counts=(4, 4)).root,
    )
    cli("evaluate", run, "--cfg-options", "data.probe_shots=2")
    cli("evaluate", run, "--cfg-options", "evaluation.knn.k=1")
    records = [read_record(path) for path in [run / "result.json", *run.glob("evaluations/*.json")]]
    assert len({record["hashes"]["protocol"] for record in records}) == 7
    assert len({record["hashes"]["recipe"] for record in records}) == 1
    assert "Transfer" in cli("leaderboard", run, "--metric", "all").out


def test_gap(cli, run):
    cli("train", tiny.write("tiny.py"), "--work-dir", "even", "--cfg-options", "data.profile=balanced")
    assert "Gap %" in cli("evaluate", run, "--protocol", "gap", "--balanced", "even").out
    high, low = (read_record(f"{name}/result.json")["metrics"]["linear"]["avg"] for name in ("even", "run"))
    (path,) = run.glob("evaluations/gap-*.json")
    assert read_record(path)["metrics"]["gap"]["linear"]["relative"] == pytest.approx(
        100 * (high - low) / high
    )


@pytest.mark.parametrize("prefix", ["", "module.encoder_q."])
def test_an_outside_checkpoint_scores_as_its_run(cli, run, prefix):
    weights = {prefix + name: value for name, value in load_run(run)[1].state_dict().items()}
    torch.save({"epoch": 3, "state_dict": weights}, "theirs.pth")
    record = ltssl.evaluate("theirs.pth", config=tiny.CONFIG, label_free=bool(prefix))
    assert record["metrics"]["linear"] == read_record(run / "result.json")["metrics"]["linear"]
    assert record["config"]["method"] == {"type": "external"}
    assert record["config"]["backbone"]["checkpoint"].startswith("sha256:")
    assert record["uses_labels"] == (not prefix)
    assert "External" not in cli("leaderboard", "work_dirs").out


def test_modules_that_a_checkpoint_names_are_not_imported(cli, run):
    Path("planted.py").write_text("raise SystemExit('imported')")
    saved = tiny.checkpoint(run)
    saved["config"] |= {"custom_imports": {"imports": ["planted"]}, "backbone": {"type": "theirs"}}
    torch.save(saved, run / "checkpoint.pth")
    assert "If you trust them, pass --custom-imports planted" in cli("evaluate", run, status=1).err


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("nowhere", "Unknown run folder, file or model"),
        (".", "Did you mean run?"),
        ("resnet81 --config simclr_digits_lt", "Did you mean"),
        ("untrained", "--data-root"),
        (
            "run/checkpoint.pth --config simclr_digits_lt --cfg-options backbone=resnet10t",
            "does not fit the backbone",
        ),
        ("run --config simclr_digits_lt", "Leave --config out"),
        ("run --protocol fintune", "Did you mean 'finetune'"),
        ("run --protocol transfer", "needs --target"),
        ("run --protocol transfer --target cub", "Did you mean 'cub200'"),
        ("run --protocol transfer --target cub200 --target-root nowhere", "Pass --target-root"),
        ("run --target-root nowhere", "Leave it out"),
        ("run --protocol gap", "--balanced"),
        ("run --protocol gap --balanced run", "data.profile=balanced"),
        ("run --cfg-options optimizer.lr=1", "`optimizer.lr` was fixed"),
        ("run --cfg-options data.imbalance_ratio=5", "not the images"),
        ("run --cfg-options evaluation.probe.epoch=5", "Did you mean 'evaluation.probe.epochs'"),
    ],
)
def test_mistake(cli, run, arguments, said):
    before = tiny.contents(".")
    assert said in cli("evaluate", *arguments.split(), status=1).err
    assert tiny.contents(".") == before


def test_an_unfinished_run_is_not_evaluated(cli, run):
    torch.save(tiny.checkpoint(run) | {"epoch": 2}, run / "checkpoint.pth")
    assert "stopped after epoch 2 of 4" in cli("evaluate", run, status=1).err


def test_runs_evaluated_into_one_folder_keep_a_record_each(cli, run):
    cli("train", tiny.write("tiny.py"), "--method", "focal", "--work-dir", "other")
    for folder in (run, "other"):
        for protocol in ("probe", "standardized"):
            cli("evaluate", folder, "--protocol", protocol, "--work-dir", "all")
    assert sorted(ltssl.load_results("all")["config.method.type"]) == ["bcl", "bcl", "focal", "focal"]


def test_other_test_images_get_a_record_of_their_own(cli, tmp_path):
    small = ["augment.size=16", "backbone=resnet10t", "evaluation.probe.epochs=2"]
    listed, own = trees.imagenet(tmp_path / "imagenet"), trees.folder(tmp_path / "mine")
    cli("train", "simclr_imagenet_lt", "--epochs=1", "--batch-size=8", "--work-dir=a", *listed.cli, *small)
    cli(
        "train",
        "simclr_folder",
        "--epochs=1",
        "--batch-size=8",
        "--work-dir=b",
        *own.cli,
        "--cfg-options",
        *small,
    )
    Path("fewer.txt").write_text("".join(listed.lists["test"].read_text().splitlines(keepends=True)[1:]))
    cli("evaluate", "a", "--cfg-options", "data.test_list=fewer.txt")
    next(own.root.glob("val/*/*")).unlink()
    cli("evaluate", "b")
    for folder in "ab":
        assert sorted(ltssl.load_results(folder)["data.sizes.test"]) == [7, 8]
