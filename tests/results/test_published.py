import statistics
from importlib import resources

import numpy as np
import pytest
from results.made_up import S2LA, command, main_cell, paper_record, tables

from ltssl.formats.reported import built_in_papers
from ltssl.leaderboard.filters import Filters
from ltssl.leaderboard.frame import Arrangement

CLASSES_IN_GROUPS = {"cifar100_lt": (34, 33, 33), "imagenet_lt": (385, 479, 136), "places_lt": (131, 163, 71)}


def kinds(table):
    return [row.kind for row in table.lines]


def test_entered_figures_agree_with_their_own_arithmetic():
    grouped = [figure for paper in built_in_papers() for figure in paper["figures"] if "many" in figure]
    assert len(grouped) >= 44
    for figure in grouped:
        groups = [figure["many"], figure["medium"], figure["few"]]
        assert statistics.stdev(groups) == pytest.approx(figure["group_std"], abs=0.0051), figure
        mean = np.average(groups, weights=CLASSES_IN_GROUPS[figure["data"]])
        assert mean == pytest.approx(figure["avg"], abs=0.0101), figure


def test_table_1_from_published_figures_alone(capsys):
    command("leaderboard", "--reported")
    text = capsys.readouterr().out
    lines = [
        [cell.strip(" *") for cell in line.split("|")[1:-1]] for line in text.splitlines() if "|" in line
    ]
    assert " ".join(lines[2][:6]) == "SimCLR 54.97 49.39 47.67 3.82 50.72"
    assert " ".join(lines[4]) == (
        "Improv. +2.41 +2.88 +4.45 -0.82 +3.24 +2.88 +2.52 +4.15 -0.20 +3.18 +1.41 +1.85 +1.82 -0.23 +1.69"
    )
    assert " ".join(lines[13][:6]) == "Improv. +0.35 +0.91 +2.37 -0.49 +1.20"
    command("leaderboard", resources.files("ltssl.reported"))
    assert capsys.readouterr().out == text


def test_published_rows_stand_beside_and_are_not_mixed_in():
    runs = [paper_record(avg=30), paper_record(plugins=S2LA, avg=31)]
    table = tables(runs, reported=True)[0]
    cells = [main_cell(table, row) for row in table.lines]
    assert [(row.label, cell.mean, cell.best) for row, cell in zip(table.lines, cells, strict=True)] == [
        ("SimCLR", 30, False),
        ("SimCLR, published", 50.72, False),
        ("SimCLR + S²LA", 31, False),
        ("Improv.", 1, False),
        ("SimCLR + S²LA, published", 53.96, False),
    ]


@pytest.mark.parametrize(
    "config, reason",
    [
        ({"epochs": 5}, "epochs is 5, not 1000"),
        ({"batch_size": 4}, "batch_size is 4"),
        ({"backbone.type": "vit"}, "backbone.type is vit"),
    ],
)
def test_other_protocols_say_so_and_get_no_published_row(config, reason):
    measured, *published = tables([paper_record(config=config)], reported=True)
    assert kinds(measured) == ["score"] and reason in measured.notes[0]
    assert published and all(table.kind == "published" for table in published)


@pytest.mark.parametrize(
    "config",
    [
        {"data.subsample": 0.5},
        {"data.profile": "step"},
        {"data.profile": "balanced"},
        {"data.imbalance_ratio": 20},
    ],
)
def test_other_cuts_get_no_published_row(config):
    assert kinds(tables([paper_record(config=config)], reported=True)[0]) == ["score"]


@pytest.mark.parametrize("shots, figures", [(100, [36.65]), ("all", [37.86]), (5, [])])
def test_the_published_row_has_the_same_number_of_shots(shots, figures):
    run = paper_record(data="imagenet_lt", config={"data.imbalance_ratio": None, "data.probe_shots": shots})
    table = tables([run], reported=True)[0]
    assert [main_cell(table, row).mean for row in table.rows[0].followers] == figures


def test_filters_apply_to_published_figures():
    asked = Arrangement(Filters(methods=["bcl"], data=["cifar100"], ratios=[50]))
    (table,) = tables([], reported=True, asked=asked)
    assert [column.detail for column in table.columns] == ["R50"]
    assert [row.label for row in table.rows] == ["BCL", "BCL + S²LA"]
