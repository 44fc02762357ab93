import pytest

from ltssl.errors import UserError
from ltssl.toys import STUDIES
from ltssl.toys.report import table


def test_table_gives_each_seed_then_the_mean_and_sample_deviation():
    runs = [{"A": {"x": value}, "Bee": {"x": 10.0}} for value in (1.0, 3.0, 8.0)]
    assert table([0, 1, 5], runs).splitlines() == [
        "Measure  Model  seed 0  seed 1  seed 5  mean  std",
        "x        A         1.0     3.0     8.0   4.0  3.6",
        "         Bee      10.0    10.0    10.0  10.0  0.0",
    ]


@pytest.mark.parametrize("name", STUDIES)
@pytest.mark.parametrize("seeds", [[], [-1], [2, 2], [2**70]], ids=str)
def test_a_study_refuses_bad_seeds_before_it_writes(tmp_path, name, seeds):
    with pytest.raises(UserError, match="seeds"):
        STUDIES[name](tmp_path / "out", seeds)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", STUDIES)
def test_a_study_refuses_a_file_as_its_folder(tmp_path, name):
    (tmp_path / "file").write_text("kept")
    with pytest.raises(UserError, match="Not a directory"):
        STUDIES[name](tmp_path / "file", [0])
    assert (tmp_path / "file").read_text() == "kept"
