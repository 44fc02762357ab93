import io

import matplotlib.style
import numpy as np
import pytest
from matplotlib.text import Text
from PIL import Image
from results.made_up import S2LA, command, record, save_run

from ltssl.errors import UserError
from ltssl.formats.loading import Found, find
from ltssl.leaderboard.frame import Arrangement, frame_of
from ltssl.leaderboard.metrics import metrics_of
from ltssl.plots import plot
from ltssl.plots.curves import GEOMETRY, TRAINING, curves
from ltssl.plots.embedding import embedding, project
from ltssl.plots.per_class import per_class as draw_per_class
from ltssl.plots.prior import prior
from ltssl.plots.runs import find_runs
from ltssl.plots.style import STYLE
from ltssl.plots.sweep import sweep as draw_sweep

LINEAR, _, NMI, _ = metrics_of([record()])


@pytest.fixture(autouse=True)
def styled():
    with matplotlib.style.context(STYLE):
        yield


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def framed(found):
    return frame_of(found, Arrangement(), pytest.fail)


def sweep(records, *more):
    return draw_sweep(framed(Found(records)), *more)


def per_class(records, *more):
    return draw_per_class(framed(Found(records)), *more)


def runs_of(folder, *records):
    for index, one in enumerate(records):
        save_run(one, folder / f"run{index}")
    return find_runs([folder], framed(find(folder)), pytest.fail)


def test_the_command_writes_every_figure_twice(tmp_path):
    runs_of(tmp_path, *(record(plugins={"s2la": {"tau": tau}}) for tau in (0, 0.1)))
    command("plot", tmp_path, "--key", "tau")
    names = ("curves", "embedding", "nmi", "per_class", "prior", "sweep_tau")
    assert sorted(path.name for path in (tmp_path / "plots").iterdir()) == [
        f"{name}.{suffix}" for name in names for suffix in ("pdf", "png")
    ]
    for name in names:
        assert (tmp_path / "plots" / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        assert np.asarray(Image.open(tmp_path / "plots" / f"{name}.png")).std() > 5


def test_curves_show_what_was_logged_and_seeds_share_a_colour(tmp_path):
    runs = runs_of(tmp_path, record(), record(seed=1), record(plugins=S2LA))
    figure = curves(runs, TRAINING)
    assert legend(figure) == ["SimCLR", "SimCLR + S²LA"]
    knn = next(axes for axes in figure.axes if "kNN" in axes.get_ylabel())
    assert knn.lines[0].get_xydata().tolist() == [[2, 20], [4, 40], [6, 60]]
    first, second, third = (line.get_color() for line in knn.lines)
    assert first == second != third
    assert curves(runs, GEOMETRY).axes[0].lines[0].get_xydata().tolist() == [[4, 0.4], [5, 0.5], [6, 0.6]]
    assert curves(runs[:2], GEOMETRY) is None


def test_the_adjusted_prior_keeps_the_priors_bins(tmp_path):
    (axes,) = prior(runs_of(tmp_path, record(plugins=S2LA)), pytest.fail).axes
    assert [patch.get_data().values.tolist() for patch in axes.patches] == [[50, 40, 10, 0], [70, 30, 0, 0]]


def test_per_class_averages_seeds_and_never_protocols():
    gaps = {"metrics.linear.per_class": [10, 20, None, 40, 50, 60]}
    records = [record(avg=40), record(seed=1, avg=60), record(ratio=10, edits=gaps)]
    first, second = per_class(records, LINEAR, pytest.fail).axes
    expected = np.column_stack([records[0]["data"]["class_counts"], np.linspace(55, 45, 6)])
    assert np.allclose(first.collections[0].get_offsets(), expected)
    assert second.collections[0].get_offsets()[:, 1].tolist() == [10, 20, 40, 50, 60]


def test_per_class_panels_name_what_differs_and_share_a_scale():
    first, second = per_class([record(config={"epochs": 3}), record(avg=40)], LINEAR, pytest.fail).axes
    assert sorted("3 epochs" in axes.get_title() for axes in (first, second)) == [False, True]
    assert "protocol" not in first.get_title() and first.get_ylim() == second.get_ylim()


def test_sweep_draws_means_spreads_and_the_base():
    records = [
        record(plugins={"s2la": {"tau": tau}}, seed=seed, avg=avg + 2 * seed)
        for tau, avg in ((0.1, 50), (-0.1, 40))
        for seed in (0, 1)
    ]
    figure = sweep([*records, record(avg=45)], "tau", LINEAR)
    assert legend(figure) == ["SimCLR", "SimCLR + S²LA"]
    axes = figure.axes[0]
    line, _, (bars,) = axes.containers[0]
    assert line.get_xydata().tolist() == [[-0.1, 41], [0.1, 51]]
    assert np.ptp(bars.get_segments()[0][:, 1]) == pytest.approx(2 * np.std([40, 42], ddof=1))
    assert list(axes.lines[0].get_ydata()) == [45, 45]


def test_sweep_over_ratio_size_and_words():
    def xs(figure):
        return [container[0].get_xdata().tolist() for container in figure.axes[0].containers]

    assert xs(sweep([record(ratio=r) for r in (100, 10)], "ratio", NMI)) == [[10, 100]]
    sized = [record(config={"data.subsample": share}) for share in (0.5, 1)]
    assert xs(sweep(sized, "size", LINEAR)) == [[one["data"]["sizes"]["train"] for one in sized]]
    figure = sweep([record(config={"data.profile": name}) for name in ("step", "exp")], "profile", LINEAR)
    assert [text.get_text() for text in figure.axes[0].get_xticklabels()] == ["exp", "step"]


def test_sweep_never_averages_protocols():
    records = [
        record(config={"optimizer.lr": lr}, edits=edits)
        for lr in (1, 2)
        for edits in ({}, {"data.fingerprints.train": "other"}, {"config.epochs": 5})
    ]
    assert len(legend(sweep(records, "lr", LINEAR))) == 3


def test_projection_keeps_clusters_and_survives_collapse():
    labels = np.arange(45) % 3
    points = project(np.random.default_rng(0).normal(size=(45, 8)) + 9 * np.eye(8)[labels])
    distances = np.linalg.norm(points[:, None] - points, axis=2) + 1e9 * np.eye(45)
    assert (labels[distances.argmin(1)] == labels).all()
    assert np.isfinite(project(np.zeros((5, 8)))).all()


def test_names_stay_text(tmp_path):
    name = r"_a $\broken{$ & <i>"
    runs = runs_of(tmp_path, record(name, S2LA, edits={"data.class_names": [r"_$\x$"] * 6}))
    for figure in (curves(runs, TRAINING), prior(runs, pytest.fail), embedding(runs, pytest.fail)):
        figure.savefig(io.BytesIO(), format="svg")
        assert any(name in text.get_text() for text in figure.findobj(Text))


def test_an_unfinished_run_is_drawn_and_broken_files_are_named_once(tmp_path):
    folder = save_run(record(), tmp_path / "run")
    (folder / "result.json").write_text("{")
    np.savez(folder / "embedding.npz", version=1, features=np.array([object()]))
    problems = []
    assert [path.name for path in plot(folder, tmp_path, warn=problems.append)] == [
        "curves.png",
        "curves.pdf",
    ]
    assert [problem.split()[0] for problem in problems] == [
        str(folder / "result.json"),
        str(folder / "embedding.npz"),
    ]


@pytest.mark.parametrize(
    "words, message",
    [
        (["empty"], "No runs found"),
        (["absent"], "Cannot read absent"),
        (["runs", "--key", "plugins.s2la.tua"], "Did you mean 'plugins.s2la.tau'"),
        (["runs/run0", "--key", "tau"], "No config key varies"),
        (["runs", "--key", "tau", "--metric", "finetune"], "No record has the metric"),
        (["runs", "--only", "curve"], "Did you mean 'curves'"),
        (["runs", "--only", "sweep"], "--key"),
        (["runs", "--only", "prior", "--out", "runs/run0/result.json"], "Cannot write"),
    ],
)
def test_mistakes(tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    runs_of(tmp_path / "runs", *(record(plugins={"s2la": {"tau": tau}}) for tau in (0, 0.1)))
    (tmp_path / "empty").mkdir()
    with pytest.raises(UserError, match=message):
        command("plot", *words)


def test_bars_are_explained_and_stand_at_their_ratio():
    records = [
        record(method, seed=seed, avg=50 + seed, ratio=ratio)
        for method in ("simclr", "bcl")
        for seed in (0, 1)
        for ratio in (10, 100)
    ]
    figure = sweep(records, "ratio", LINEAR)
    assert "standard deviation" in figure.legends[0].get_title().get_text()
    bars = [line[2][0] for line in figure.axes[0].containers]
    places = [bar.get_transform().transform(bar.get_segments()[1])[0, 0] for bar in bars]
    assert places == pytest.approx([figure.axes[0].transData.transform((100, 50))[0]] * 2)


def test_a_line_never_joins_other_test_images():
    records = [record(ratio=10), record(ratio=100, edits={"data.fingerprints.test": "other"})]
    assert [len(line[0].get_xdata()) for line in sweep(records, "ratio", LINEAR).axes[0].containers] == [1, 1]


def test_per_class_of_a_partly_labelled_run_goes_by_the_labelled_counts():
    counts = [40, 20, 9, 4, 2, 1]
    (axes,) = per_class([record(edits={"data.class_counts": counts})], LINEAR, pytest.fail).axes
    assert axes.collections[0].get_offsets()[:, 0].tolist() == counts
    assert axes.get_xlabel() == "Labelled images in the class"


def test_a_sweep_says_over_how_many_classes_its_means_are():
    records = [record(ratio=ratio) for ratio in (10, 100)]
    assert sweep(records, "ratio", LINEAR).legends[0].get_title().get_text() == ""
    for one in records:
        one["metrics"]["linear"]["per_class"][0] = None
    title = sweep(records, "ratio", LINEAR).legends[0].get_title().get_text()
    assert title.count("over 5 of 6 classes") == 1
