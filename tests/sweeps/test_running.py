import os
import shutil
import signal
from pathlib import Path
from types import SimpleNamespace

import pytest
import tiny
import trees
from results import made_up

import ltssl
from ltssl.methods.simclr import SimCLR
from ltssl.sweeps import cell, workers

SUITE = dict(config=tiny.CONFIG, plugins=["none", "s2la"], seeds=[0, 1], protocols=["standardized"])


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    assert not any(outcome.error for outcome in ltssl.sweep(SUITE, work_dir=folder))
    return folder


def table(cli, folder):
    return cli(
        "leaderboard", folder, "--metric", "linear", "knn", "linear_standardized", "--format", "csv"
    ).out


def test_a_killed_sweep_restarts_to_the_same_table(cli, unbroken):
    Path("killer.py").write_text(
        "import os\n"
        "from ltssl.engine.step import Step\n"
        "calls, call = iter(range(999)), Step.__call__\n"
        "Step.__call__ = lambda *given: os.kill(os.getpid(), 9) if next(calls) == 22 else call(*given)\n"
    )
    flags = ["sweep", tiny.write("suite.py", SUITE), "--cfg-options", "runtime.checkpoint_every=1"]
    tiny.finish(tiny.start(*flags, "--custom-imports", "killer"), status=-signal.SIGKILL)
    states = [line.split()[0] for line in cli(*flags, "--dry-run").out.splitlines()]
    assert states == ["finished", "started", "new", "new", "4"]
    result = cli(*flags)
    assert result.err.count("already finished") == result.err.count("Resuming after epoch 3") == 1
    assert "+ S²LA" in result.out
    assert table(cli, "work_dirs/suite") == table(cli, unbroken)


@pytest.mark.parametrize("jobs", [1, pytest.param(2, marks=pytest.mark.long)])
def test_two_sweeps_on_one_folder(cli, unbroken, jobs):
    suite = tiny.write("suite.py", SUITE)
    other = tiny.start("sweep", suite, "--jobs", jobs)
    tiny.wait_for(lambda: any(Path().glob("work_dirs/suite/*/*/train.log")), other)
    cli("sweep", suite)
    assert "[4/4]" in tiny.finish(other)
    logs = [path.read_text() for path in Path().glob("work_dirs/suite/*/*/train.log")]
    assert [log.count("Epoch 1/4") for log in logs] == [1] * 4
    assert table(cli, "work_dirs/suite") == table(cli, unbroken)


@pytest.mark.slow
def test_ctrl_c_stops_the_workers(cli):
    process = tiny.start("sweep", tiny.write("suite.py", SUITE), "--jobs", 2, "--epochs", 10_000)
    tiny.wait_for(lambda: any(Path().glob("work_dirs/suite/*/*/checkpoint.pth")), process)
    os.killpg(process.pid, signal.SIGINT)
    output = tiny.finish(process, status=130)
    assert "Run the same command to go on" in output
    assert "Traceback" not in output


def test_a_failed_cell_is_reported_and_stops_no_other(cli, register):
    class Failing(SimCLR):
        def begin_epoch(self, ctx):
            raise ZeroDivisionError("in my method")

    methods = [register(ltssl.METHODS, "failing", Failing), "simclr", "untrained"]
    result = cli("sweep", tiny.write("suite.py", dict(config=tiny.CONFIG, methods=methods)), status=1)
    assert "1 of 3 cells failed" in result.err
    assert result.err.rstrip().endswith("ZeroDivisionError: in my method")
    assert "SimCLR" in result.out
    assert "Untrained" in result.out


def test_data_is_loaded_once(tmp_path, monkeypatch):
    loads, load = [], cell.load_splits
    monkeypatch.setattr(cell, "load_splits", lambda section: loads.append(section) or load(section))
    assert all(outcome.records for outcome in ltssl.sweep(SUITE, work_dir=tmp_path, epochs=1))
    assert len(loads) == 1


def test_a_new_protocol_trains_nothing_again(cli, unbroken):
    shutil.copytree(unbroken, "sweep")
    protocols = [dict(protocol="probe", options={"data.probe_shots": 3})]
    result = cli("sweep", tiny.write("suite.py", SUITE, protocols=protocols), "--work-dir", "sweep")
    assert "Epoch" not in result.err
    assert sorted(ltssl.load_results("sweep")["data.sizes.probe"]) == [30] * 4 + [50] * 8


def test_each_gpu_gets_its_workers(cards):
    cards(count=3)
    cells = [cell.Cell({"runtime": {"device": "auto", "cpu_fallback": False}}, Path(), [])] * 9
    assert workers._slots(cells, None, 1) == [0, 1, 2]
    assert workers._slots(cells, [0, 2], 2) == [0, 2, 0, 2]
    with pytest.raises(ltssl.UserError, match="no GPU 3"):
        workers._slots(cells, [3], 1)


def test_a_transfer_target_is_checked_before_training_and_when_skipping(cli, tmp_path):
    def suite(**target):
        return tiny.write(
            "suite.py", dict(config=tiny.CONFIG, protocols=[dict(protocol="transfer", **target)])
        )

    assert "`target_root`" in cli("sweep", suite(target="cub200", target_root="nowhere"), status=1).err
    assert not Path("work_dirs").exists()
    birds = trees.folder(tmp_path / "birds").root
    cli("sweep", suite(target=str(birds)))
    assert "tested on birds" in cli("leaderboard", "work_dirs", "--metric", "transfer").out
    next(birds.glob("val/*/*")).unlink()
    assert "have changed" in cli("sweep", "suite.py", status=1).err


def test_a_frozen_model_runs_only_the_listed_protocols(finished, tmp_path):
    suite = dict(config=tiny.CONFIG, methods=["frozen"], protocols=["standardized"])
    with pytest.raises(ltssl.UserError, match="this one has none"):
        ltssl.sweep(suite, work_dir=tmp_path)
    suite["options"] = {"backbone.checkpoint": str(finished / "checkpoint.pth")}
    (done,) = ltssl.sweep(suite, work_dir=tmp_path)
    assert [record["evaluator"]["name"] for record in done.records] == ["standardized"]
    assert done.cell.label.startswith("checkpoint on") and done.records[0]["config"]["epochs"] == 0
    assert ltssl.sweep(suite, work_dir=tmp_path)[0].skipped


def test_a_cells_line_says_over_how_many_classes_its_mean_is():
    one = made_up.record()
    one["metrics"]["linear"]["per_class"][0] = None
    done = SimpleNamespace(
        no_data=False, error=None, records=[one], skipped=False, cell=SimpleNamespace(selecting=False)
    )
    assert "by linear probe: " in workers._verdict(done)
    assert "Class means are over 5 of 6 classes" in workers._verdict(done)
