import json
import subprocess
import sys

import numpy as np
import pytest
from results.made_up import S2LA, arguments, command, record, save, save_run, summary, tables
from scipy import stats

from ltssl.errors import UserError
from ltssl.leaderboard.filters import Filters
from ltssl.leaderboard.outputs import render

TWO_STAGE = {"schedule.knee": 0.5}


def entry(table, label):
    (row,) = [row for row in table.lines if label in (row.label, row.shown)]
    return row.entries[table.columns[0].key]


def labels(table):
    return [row.shown for row in table.lines]


def test_means_spreads_and_paired_intervals_agree_with_scipy():
    rng = np.random.default_rng(0)
    base, plugged = rng.normal(50, 2, 5), rng.normal(53, 2, 5)
    runs = [record(seed=seed, avg=avg) for seed, avg in enumerate(base)]
    runs += [record(plugins=S2LA, seed=seed, avg=avg) for seed, avg in enumerate(plugged, 1)]
    (table,) = tables(runs)
    score, gain = entry(table, "SimCLR"), entry(table, "Improv.")
    assert (score.cells["avg"].mean, score.cells["avg"].sd) == pytest.approx((base.mean(), stats.tstd(base)))
    assert (score.seeds, gain.seeds) == (5, 4)
    assert score.cells["group_std"].mean == 4
    assert gain.cells["avg"].mean == pytest.approx((plugged[:4] - base[1:]).mean())
    expected = stats.ttest_rel(plugged[:4], base[1:]).confidence_interval()
    assert gain.cells["avg"].interval == pytest.approx(tuple(expected))


def test_one_seed_has_no_spread_and_no_interval():
    (table,) = tables([record(), record(plugins=S2LA, avg=52)])
    assert entry(table, "SimCLR").cells["avg"].sd is None
    assert entry(table, "Improv.").cells["avg"].interval is None


def test_a_copy_counts_once_and_a_repeated_seed_is_one_seed(tmp_path, capsys):
    save([record(avg=40), record(avg=40), record(avg=44), record(seed=1, avg=60)], tmp_path)
    command("leaderboard", tmp_path, tmp_path / "run0", "--format", "csv")
    head, line = (text.split(",") for text in capsys.readouterr().out.splitlines())
    assert (line[head.index("avg")], line[head.index("seeds")]) == ("51.0", "2")


def test_a_base_with_another_schedule_is_marked():
    runs = [record(avg=50), record(plugins=S2LA, avg=55, config=TWO_STAGE)]
    (table,) = tables(runs)
    assert entry(table, "Improv. ‡").cells["avg"].mean == 5
    assert "‡ The run and its base have different schedules: knee." in table.footnotes
    (table,) = tables([*runs, record(avg=52, config=TWO_STAGE)])
    gains = {label: entry(table, label).cells["avg"].mean for label in labels(table)[3:]}
    assert gains == {"Improv. over SimCLR ‡": 5, "Improv. over SimCLR (knee=0.5)": 3}


@pytest.mark.parametrize(
    "edits", [{"config.optimizer.lr": 1}, {"revisions.simclr": 2}, {"data.fingerprints.train": "other"}]
)
def test_a_run_that_differs_otherwise_is_no_base(edits):
    (table,) = tables([record(edits=edits), record(plugins=S2LA)])
    assert labels(table) == ["SimCLR", "SimCLR + S²LA"]


def test_rows_of_one_name_show_what_differs():
    runs = [record(plugins={"s2la": {"tau": tau, "bins": 100}}) for tau in (0.1, -0.05, 0.02)]
    runs += [record("bcl"), record("bcl", edits={"revisions.bcl": 2})]
    runs += [record("rwsam", config={"method.base": {"type": "moco"}})]
    runs += [record("focal", config={"backbone.pretrained": True}, edits={"uses_labels": True})]
    assert labels(tables(runs)[0]) == [
        "SimCLR + S²LA (tau=-0.05)",
        "SimCLR + S²LA (tau=0.02)",
        "SimCLR + S²LA (tau=0.1)",
        "Focal from given weights †",
        "BCL (revisions.bcl=1)",
        "BCL (revisions.bcl=2)",
        "rwSAM(MoCo v2)",
    ]


def test_protocols_are_kept_apart_and_the_difference_is_said():
    first, second = tables(
        [
            record(avg=50),
            record(avg=30, ratio=10),
            record(avg=31, ratio=10, config={"data.split_seed": 1}),
            record(avg=32, ratio=50),
            record(avg=33, ratio=50, edits={"data.fingerprints.train": "the same counts, other images"}),
            record("bcl", avg=70, config={"epochs": 5}),
        ]
    )
    details = [column.detail for column in first.columns]
    assert details[0] == "R100" and set(details[3:]) == {"R10 (split_seed=0)", "R10 (split_seed=1)"}
    assert details[1] != details[2] and details[1].startswith("R50 (images=")
    cells = [one.cells["avg"] for one in first.rows[0].entries.values()]
    assert sorted(cell.mean for cell in cells) == [30, 31, 32, 33, 50]
    assert not any(cell.best for cell in cells)
    assert labels(second) == ["BCL"] and "5 epochs" in second.setting


def test_best_is_the_lowest_std_and_never_a_run_with_labels():
    runs = [record(seed=s, avg=40 + s / 10, edits={"metrics.linear.group_std": 1 + s / 10}) for s in (0, 1)]
    runs += [
        record(method, seed=s, avg=avg) for method, avg in (("bcl", 50), ("supervised", 70)) for s in (0, 1)
    ]
    (table,) = tables(runs)
    best = {
        row.shown: [key for key, cell in entry(table, row.label).cells.items() if cell.best]
        for row in table.rows
    }
    assert best == {"SimCLR": ["group_std"], "BCL": ["many", "medium", "few", "avg"], "Supervised †": []}


@pytest.mark.parametrize("format", ["md", "csv", "latex", "html"])
def test_an_empty_group_is_missing(format):
    (table,) = tables([record(edits={"metrics.linear.few": None, "metrics.linear.group_std": None})])
    assert set(entry(table, "SimCLR").cells) == {"many", "medium", "avg", "class_mean"}
    text = render([table], format).partition("<script>")[0]
    assert "nan" not in text.lower() and "None" not in text


def test_other_metrics():
    target = arguments()["data"] | {"name": "pets"}
    transfer = {
        "evaluator.name": "transfer",
        "evaluator.target": target,
        "metrics": {"transfer": summary(80)},
    }
    runs = [record(), record(edits=transfer), record(seed=1, edits={"environment.hardware": "gpu"})]
    assert entry(tables(runs, "knn")[0], "SimCLR").cells["avg"].mean == 40
    assert entry(tables(runs, "nmi")[0], "SimCLR").cells["nmi"].mean == 0.5
    assert [column.detail for column in tables(runs, "transfer")[0].columns] == ["R100, tested on pets"]
    (timed,) = tables(runs, "time")
    seconds = {c.detail: timed.rows[0].entries[c.key].cells["seconds"].mean for c in timed.columns}
    assert seconds == {"R100, cpu, fp32": 100, "R100, gpu, fp32": 101}


@pytest.mark.parametrize(
    "filters, kept",
    [
        (Filters(methods=["bcl"]), [2]),
        (Filters(plugins=["none"]), [0, 2]),
        (Filters(plugins=["s2la"], seeds=[1, 2]), [1]),
        (Filters(ratios=[10.0]), [2]),
        (Filters(data=["cifar100"]), []),
        (Filters(where=["plugins.s2la.tau=5e-2"]), [1]),
        (Filters(where=["seed=0", "seed=2", "schedule.knee=None", "method.type=bcl"]), [2]),
    ],
)
def test_filters(filters, kept):
    runs = [record(), record(plugins=S2LA, seed=1), record("bcl", seed=2, ratio=10)]
    assert filters.records(runs) == [runs[index] for index in kept]


def test_bad_files_are_named_and_a_runs_other_files_are_not(tmp_path, capsys):
    save_run(record(), tmp_path / "run")
    (tmp_path / "._result.json").write_bytes(b"\x00\x05")
    (tmp_path / "sweep.json").write_text('{"format": "ltssl-sweep"}')
    (tmp_path / "cut.json").write_text("{")
    (tmp_path / "foreign.json").write_text("{}")
    (tmp_path / "newer.json").write_text(json.dumps(record() | {"version": 9}))
    command("leaderboard", tmp_path)
    out, err = capsys.readouterr()
    assert "50.00" in out
    assert [line.split()[1] for line in err.splitlines()] == [
        str(tmp_path / name) for name in ("cut.json", "foreign.json", "newer.json")
    ]


@pytest.mark.parametrize(
    "words, message",
    [
        (["empty"], "No records found under empty"),
        (["absent"], "Cannot read absent"),
        (["runs/history.json"], "not an ltssl record"),
        (["runs", "--metric", "liner"], "Did you mean 'linear'"),
        (["runs", "--metric", "finetune"], "Valid: knn, linear, nmi, time"),
        (["runs", "--method", "bcl"], "passes the filters"),
        (["runs", "--where", "epoch=3"], "Did you mean 'epochs'"),
        (["runs", "--where", "epochs"], "KEY=VALUE"),
        (["runs", "--out", "empty", "--format", "md"], "Cannot write empty"),
        (["--reported", "--method", "none"], "No record or published figure"),
    ],
)
def test_mistakes(tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    save_run(record(), tmp_path / "runs")
    (tmp_path / "empty").mkdir()
    with pytest.raises(UserError, match=message):
        command("leaderboard", *words)


def test_the_output_does_not_depend_on_where_records_lie(tmp_path):
    runs = [
        record(m, p, s, 40 + s / 3, r) for m in "ab" for p in ({}, S2LA) for s in range(3) for r in (10, 50)
    ]
    for name, ordered in (("a", runs), ("b", runs[::-1])):
        command("leaderboard", save(ordered, tmp_path / name), "--out", tmp_path / f"{name}.tex")
    assert (tmp_path / "a.tex").read_text() == (tmp_path / "b.tex").read_text()
    assert r"\toprule" in (tmp_path / "a.tex").read_text()


def test_imports_stay_light():
    code = (
        "import sys, ltssl.results; assert 'pandas' not in sys.modules;"
        "import ltssl.leaderboard.sharing, ltssl.plots;"
        "import ltssl.cli.leaderboard, ltssl.cli.share, ltssl.cli.plot;"
        "assert not {'torch', 'mmengine'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
