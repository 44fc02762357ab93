"""Named benchmarks: what they fix, how their rows are ranked, and how one is entered."""

import csv
import html
import io
import re
import shlex
from pathlib import Path

import pytest
from results.made_up import HOSTILE, S2LA, entered, record, save, summary

from ltssl.catalog import locate, shared_records
from ltssl.cli import parser
from ltssl.config import Overrides
from ltssl.config.shared import shared
from ltssl.errors import UserError
from ltssl.formats.loading import find
from ltssl.formats.nested import digest
from ltssl.leaderboard.benchmarks import built_in_benchmarks, read_benchmark
from ltssl.leaderboard.frame import Arrangement
from ltssl.leaderboard.outputs import render
from ltssl.leaderboard.tables import benchmark_tables
from ltssl.sweeps import Selection, read_suite

ROOT = Path(__file__).parents[2]
COLUMNS = list(read_benchmark("adapt-v1").tasks)
# Never edit one of these. Other data, networks, budgets or protocols make a benchmark with a new name.
FIXED = {
    "adapt-v1": "defb7aa4ba382449",
    "frozen-v1": "905f280699287fd8",
    "scratch-v1": "f7dca9cb9ef17020",
    "s2la-table1": "9245804110673435",
}


def test_what_a_benchmark_fixes_never_changes_under_its_name():
    assert {
        name: digest(
            [one.version, one.allow_labels, {k: [it.metric, it.fixed] for k, it in one.tasks.items()}]
        )
        for name, one in built_in_benchmarks().items()
    } == FIXED


@pytest.mark.parametrize("name", FIXED)
def test_the_recipes_still_give_what_it_fixes(name):
    for cell in read_suite(
        name, None, Overrides(), Selection(["frozen" if name == "frozen-v1" else "simclr"])
    ):
        task, config = read_benchmark(name).tasks[cell.column], shared(cell.config)
        made = {
            "config": config,
            "evaluator": {"settings": config["evaluation"]},
            "data": {"fingerprints": {}},
        }
        assert [line for line in task.departures(made) if not line.startswith("images.")] == []


def ranked(folder, name="adapt-v1", **asked):
    return benchmark_tables(find(folder), [read_benchmark(name)], Arrangement(**asked))[0]


def ranks(table):
    return [(row.rank, row.shown) for row in table.rows]


def enter(folder, method, right, columns=COLUMNS, **more):
    for column in columns:
        entered(folder, "adapt-v1", column, method, right + COLUMNS.index(column) / 100, **more)


def test_the_shared_records_keep_their_figures():
    tables = benchmark_tables(find(shared_records()), built_in_benchmarks().values())
    lines = csv.DictReader(io.StringIO(render(tables, "csv")))
    found = {(it["metric"], it["name"]): it for it in lines if it["column"] == "CIFAR-100-LT R100"}
    for key, expected in {
        ("adapt-v1", "BCL + S²LA"): (64.30, 52.45),
        ("adapt-v1", "The start: DINOv2 ViT-S/14"): (52.82, 39.93),
        ("frozen-v1", "DINOv2 ViT-S/14"): (82.00, 77.4),
        ("scratch-v1", "SimCLR"): (28.12, 28.58),
        ("s2la-table1", "SimCLR, published"): (50.72, 47.67),
    }.items():
        assert (float(found[key]["class_mean"]), float(found[key]["few"])) == pytest.approx(
            expected, abs=0.05
        )


def test_a_full_table_shares_ranks_and_leaves_out_what_cannot_compete(tmp_path):
    enter(tmp_path, "bcl", 0.6)
    enter(tmp_path, "bcl", 0.6, plugins=S2LA)
    enter(tmp_path, "simclr", 0.5)
    enter(tmp_path, "external", 0.3, epochs=0)
    enter(tmp_path, "supervised", 0.8)
    enter(tmp_path, "focal", 0.9, ["plankton"])
    enter(tmp_path, "dino", 0.9, epochs=1)
    table = ranked(tmp_path)
    assert ranks(table) == [
        (1, "BCL"),
        (1, "BCL + S²LA"),
        (3, "SimCLR"),
        (4, "The start: DINOv2 ViT-S/14"),
        (None, "Supervised †"),
        (None, "Focal"),
    ]
    text = render([table])
    assert re.search(r"\[BCL\]\(https://\S+\) +\| 62.5 \| +62.5 \| +60.0 \| +61.0 \|", text)
    assert "cannot separate it from the next row" in text and "So far" not in text
    assert table.answer.endswith("On Plankton the highest score is 93.0%, of the incomplete row Focal.")
    assert ranks(ranked(tmp_path, columns=["plankton"]))[0] == (1, "Focal")


def test_one_lucky_seed_does_not_win_alone(tmp_path):
    for seed, right in enumerate((0.5, 0.53, 0.56)):
        enter(tmp_path, "simclr", right, COLUMNS[:1], seed=seed)
    enter(tmp_path, "mine", 0.57, COLUMNS[:1])
    assert ranks(ranked(tmp_path)) == [(1, "mine"), (1, "SimCLR")]


def test_ranks_use_the_columns_that_half_of_the_rows_have(tmp_path):
    for method, right in (("simclr", 0.5), ("bcl", 0.6), ("focal", 0.4)):
        enter(tmp_path, method, right, COLUMNS[:1])
    enter(tmp_path, "mine", 0.55)
    table = ranked(tmp_path)
    assert ranks(table) == [(1, "BCL"), (2, "mine"), (3, "SimCLR"), (4, "Focal")]
    assert table.answer.endswith("of CIFAR-100-LT R100 alone.")
    enter(tmp_path, "simclr", 0.5, ["plankton"])
    table = ranked(tmp_path)
    assert ranks(table) == [(1, "mine"), (2, "SimCLR"), (None, "BCL"), (None, "Focal")]
    assert "56.5% over all classes" in table.answer and "R100 and Plankton alone" in table.answer


def test_a_method_has_one_setting_but_its_views_and_precision_may_differ(tmp_path):
    enter(tmp_path, "simclr", 0.5, COLUMNS[:1])
    fp32 = {"evaluator.settings.logistic.precision": "fp32"}
    enter(tmp_path, "simclr", 0.5, COLUMNS[:1], seed=1, edits=fp32)
    enter(tmp_path, "simclr", 0.5, COLUMNS[1:], **{"augment.flip": 0})
    enter(tmp_path, "bcl", 0.6, COLUMNS[:1])
    enter(tmp_path, "bcl", 0.6, COLUMNS[1:], **{"method.temperature": 0.5})
    rows = ranked(tmp_path).rows
    assert sorted(row.label for row in rows) == ["BCL (temperature=0.2)", "BCL (temperature=0.5)", "SimCLR"]
    assert next(row for row in rows if row.label == "SimCLR").entries[COLUMNS[0]].seeds == 2


def own_benchmark(folder, runs, **asked):
    text = "benchmark = dict(version=1, title='Toy', question='Which?', fixed={'data.type': 'toy'})\n"
    (folder / "toy-v1.py").write_text(text + "columns = {'all': {}}")
    found = find([shared_records(), save(runs, folder)])
    return benchmark_tables(found, [read_benchmark(str(folder / "toy-v1.py"))], Arrangement(**asked))[0]


def test_a_loose_benchmark_averages_no_runs_that_were_scored_differently(tmp_path):
    runs = [record(avg=50), record(avg=20, edits={"evaluator.settings.epochs": 2})]
    assert ranks(own_benchmark(tmp_path, runs)) == [(1, "SimCLR (epochs=500)"), (2, "SimCLR (epochs=2)")]
    with pytest.raises(UserError, match="images.probe"):
        own_benchmark(tmp_path, [record(), record("bcl", edits={"data.fingerprints.probe": "more labels"})])


def test_selection_in_a_benchmark_ignores_the_shared_runs_outside_it(tmp_path):
    def tuned(lr, validation):
        edits = {
            "metrics.validation.linear": summary(validation),
            "data.validation": {"fingerprint": "v", "size": 9},
        }
        return record(avg=40 + lr, config={"optimizer.lr": lr}, edits=edits)

    table = own_benchmark(tmp_path, [tuned(1, 60), tuned(2, 50)], select=True)
    assert ranks(table) == [(1, "SimCLR")] and "41.0% over all classes" in table.answer


def test_minutes_are_the_shortest_on_one_machine(tmp_path):
    enter(
        tmp_path,
        "simclr",
        0.5,
        ["plankton"],
        seed=1,
        edits={"environment.hardware": "fast", "time.train_seconds": 900},
    )
    for method, hardware, seconds in (("simclr", "fast", 600), ("bcl", "fast", 720), ("focal", "slow", 6000)):
        edits = {"environment.hardware": hardware, "time.train_seconds": seconds}
        enter(tmp_path, method, 0.5, ["plankton"], edits=edits)
    table = ranked(tmp_path)
    costs = {row.label: row.cell(table.columns[-1], table.columns[-1].stats[0]) for row in table.rows}
    assert (costs["SimCLR"].mean, costs["BCL"].mean, costs["Focal"]) == (10, 12, None)
    assert "on Plankton (fast, fp32)" in table.legend


@pytest.mark.parametrize("even, mixed", [("plankton", "blood_cells"), ("blood_cells", "plankton")])
def test_minutes_prefer_the_column_that_one_version_of_the_code_timed(tmp_path, even, mixed):
    for method, commit in (("simclr", "old"), ("bcl", "new")):
        enter(tmp_path, method, 0.5, [even], edits={"time.train_seconds": 600})
        enter(tmp_path, method, 0.5, [mixed], edits={"time.train_seconds": 60, "environment.commit": commit})
    table = ranked(tmp_path)
    assert [row.cell(table.columns[-1], table.columns[-1].stats[0]).mean for row in table.rows] == [10, 10]


def test_a_link_of_a_stranger_is_only_ever_a_link(tmp_path):
    for method, link in (("a", "javascript:alert(1)"), ("b", f"https://example.org/{HOSTILE[5]})")):
        edits = {"environment.components": {f"method.{method}": {"paper": link}}}
        enter(tmp_path, method, 0.5, ["plankton"], edits=edits)
    for format in ("md", "html"):
        text = render([ranked(tmp_path)], format)
        assert "javascript:" not in text and "<img" not in text and "https://example.org/" in text


@pytest.mark.parametrize(
    "words, message",
    [
        (["--benchmark", "adapt"], "adapt-v1"),
        (["--benchmark", "adapt-v1", "--columns", "plancton"], "Did you mean 'plankton'"),
        (["--benchmark", "adapt-v1", "--metric", "knn"], "fixes its metric"),
        (["--benchmark", ROOT / "benchmarks/suites/digits.py"], "is a suite and no benchmark"),
        (["--benchmark", "adapt-v1", "."], "No records found"),
    ],
)
def test_mistakes(cli, words, message):
    assert message in cli("leaderboard", *words, status=1).err


def test_one_folder_cannot_serve_several_data_sets(cli):
    assert (
        "Choose with --columns" in cli("sweep", "scratch-v1", "--data-root", ".", "--dry-run", status=1).err
    )


def test_every_command_on_the_shared_page_names_files_that_ship(cli):
    lines = re.findall("<code>(.*?)</code>", html.unescape(cli("leaderboard", "--format", "html").out))
    steps = {step for line in lines for step in line.split(" && ")}
    known = parser()
    assert len(steps) > 50
    for words in map(shlex.split, steps):
        known.parse_args(words[1:])
        assert all(locate(word, "config").is_file() for word in words if word.endswith(".json"))


def test_a_written_benchmark_can_be_written_again(cli):
    for name in ("t.md", "t.csv", "t.tex") * 2:
        cli("leaderboard", "--out", name)
    assert all(name in cli("list", "benchmarks").out for name in FIXED)


def test_the_guides_own_benchmark_is_entered_and_a_missing_data_set_stays_empty(cli):
    text = re.search(r"# digits-v1.py\n(.*?)```", (ROOT / "docs/guides/benchmarks.md").read_text(), re.S)[1]
    text += "columns['sea'] = dict(config='simclr_plankton_cpu', options={'data.root': 'absent'}, "
    text += "fixed={'data.type': 'plankton'})\n"
    Path("digits-v1.py").write_text(text.replace('"epochs": 60', '"epochs": 1'))
    small = ["--cfg-options", "backbone.channels=[8,8,8,8]", "evaluation.probe.epochs=2"]

    def sweep(method, epochs, *more, **expected):
        return cli(
            "sweep", "digits-v1.py", "--methods", method, "--epochs", epochs, *more, *small, **expected
        )

    out = sweep("simclr", 1).out
    assert re.search(r"\| 1 +\| \[SimCLR\].* – \|", out) and "The column sea stays empty" in out
    assert "plankton" in sweep("simclr", 1, "--columns", "sea", status=1).err.lower()
    out = sweep("byol", 2, "--columns", "r10").out
    assert "[SimCLR]" in out and "| BYOL" in out and "not ranked in digits-v1: epochs is 2, not 1" in out
