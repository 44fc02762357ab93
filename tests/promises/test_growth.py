"""Stored runs outlive new keys and new built-ins."""

import json
import re
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
import tiny
from later import added_keys
from pydantic import BaseModel

import ltssl
from ltssl import METHODS, Added, UserError
from ltssl.arguments import Positive, complete, without_unset
from ltssl.config import Overrides, load_config
from ltssl.config.code import revisions
from ltssl.config.recipes import read_recipes
from ltssl.formats import read_record
from ltssl.methods.simclr import SimCLR
from ltssl.methods.simsiam import SimSiam
from ltssl.registry import lookup

SHORT = tiny.CONFIG | dict(epochs=1, plugins=[])


def mine(extra=None):
    """A user's method, before and after it gained an argument."""

    class Mine(SimCLR):
        def __init__(self, setup, temperature: float = 0.2):
            super().__init__(setup, temperature)

    class Grown(SimCLR):
        def __init__(self, setup, temperature: float = 0.2, margin: extra = 0.0):
            super().__init__(setup, temperature + margin)

    Grown.__qualname__ = Mine.__qualname__
    return Grown if extra else Mine


def test_a_sweep_retrains_nothing_and_a_new_seed_joins_the_row(tmp_path):
    suite = dict(config=tiny.CONFIG | dict(epochs=2), protocols=["standardized"])
    (old,) = ltssl.sweep(suite, work_dir=tmp_path)
    with added_keys():
        kept, new = ltssl.sweep(suite, work_dir=tmp_path, seeds=[0, 1])
        assert "later" in new.cell.config["evaluation"]["probe"]
        assert ltssl.evaluate(old.cell.path)["hashes"] == old.records[0]["hashes"]
    assert (kept.skipped, new.skipped, new.error) == (True, False, None)
    assert new.cell.path.parent == old.cell.path.parent
    assert [record["hashes"] for record in new.records] == [record["hashes"] for record in old.records]
    assert len(list(old.cell.path.glob("evaluations/*.json"))) == 1


def test_a_released_run_resumes_after_keys_are_added(tmp_path):
    stored = Path(__file__).parent / "stored/1a990d0"
    folder = shutil.copytree(stored / "stopped", tmp_path / "run")
    config = shutil.move(folder / "config.txt", tmp_path / "config.py")
    with added_keys():
        with pytest.raises(UserError, match=r"optimizer.later: \(unset\) != 1"):
            ltssl.train(config, work_dir=folder, resume=True, cfg_options={"optimizer.later": 1})
        record = ltssl.train(config, work_dir=folder, resume=True)
    assert record["hashes"] == read_record(stored / "finished/result.json")["hashes"]


def test_a_users_method_gains_an_argument(tmp_path, register):
    config = SHORT | dict(method=register(METHODS, "mine", mine()))
    old = ltssl.train(config, work_dir=tmp_path / "a")
    register(METHODS, "mine", mine(float))
    with pytest.raises(UserError, match=r"ltssl.Added\[float\]"):
        ltssl.train(config, work_dir=tmp_path / "a", resume=True)
    register(METHODS, "mine", grown := mine(Added[float]))
    with pytest.raises(UserError, match="same_results") as error:
        ltssl.train(config, work_dir=tmp_path / "a", resume=True)
    grown.same_results = json.loads(re.search(r"same_results = (.*)", str(error.value))[1])
    assert ltssl.train(config, work_dir=tmp_path / "a", resume=True) == old
    assert ltssl.train(config, work_dir=tmp_path / "b", seed=1)["hashes"] == old["hashes"]
    other = ltssl.train(config, work_dir=tmp_path / "c", cfg_options={"method.margin": 0.1})
    assert other["config"]["method"]["margin"] == 0.1
    assert other["hashes"]["recipe"] != old["hashes"]["recipe"]


def test_added_works_at_any_depth_and_in_any_spelling():
    @dataclass
    class Crop:
        size: int = 8
        blur: Added[float] = 0.0

    class Wave(BaseModel):
        low: float = 0.1
        shape: Added[str] = "cosine"

    def build(
        crops: list[Crop],
        wave: float | Wave = 1.0,
        betas: Added[tuple[float, float]] = (0.9, 1),
        clip: Added[Positive] | None = None,
    ): ...

    def kept(**given):
        return without_unset(build, complete(build, given, ""))

    old = {"crops": [{"size": 8}], "wave": {"low": 0.1}}
    assert kept(crops=[{}], wave={}, betas=[0.9, 1.0]) == old
    assert kept(crops=[{"blur": 1}], clip=2) == {"crops": [{"size": 8, "blur": 1}], "wave": 1, "clip": 2}
    with pytest.raises(UserError, match="greater than 0"):
        kept(crops=[], clip=-1)


@pytest.mark.parametrize("order", [1, -1], ids=["built-in first", "user first"])
def test_a_users_name_wins_over_a_later_built_in(order, register, monkeypatch, capsys):
    class Shipped(SimCLR): ...

    own, config = mine(), dict(recipe="digits_lt", method="later")
    register(METHODS, "later", own)
    before = load_config(config)
    code = revisions(before)
    del METHODS.module_dict["later"]

    (base,) = read_recipes("digits_lt")
    presets = base.presets | {METHODS: {"later": ({"temperature": 0.9}, {"epochs": 7})}}
    monkeypatch.setattr("ltssl.config.recipes._built_in", lambda _: replace(base, presets=presets))
    for kind in [Shipped, own][::order]:
        register(METHODS, "later", kind, shipped=kind is Shipped)
    assert lookup(METHODS, "later") is own
    assert (load_config(config), revisions(before)) == (before, code)
    assert capsys.readouterr().err.count("Using your method 'later'") == 1

    del METHODS.module_dict["later"]
    theirs = load_config(config)
    assert (theirs["epochs"], theirs["method"]["temperature"]) == (7, 0.9)
    assert revisions(theirs) | {"method.own": 1} == code != revisions(theirs)


def test_taking_a_released_name_is_marked_unless_it_is_forced(register):
    class Namesake(SimCLR): ...

    released = load_config("simsiam_cifar10_lt")
    code = revisions(released)
    register(METHODS, "simsiam", Namesake)
    config = load_config("simsiam_cifar10_lt")
    assert (config["epochs"], revisions(config)) == (1000, code | {"method.own": 1})

    METHODS.register_module("simsiam", force=True)(type("Patched", (SimSiam,), {}))
    assert (load_config("simsiam_cifar10_lt"), revisions(released)) == (released, code)


def test_a_notebook_cell_runs_again(register):
    cell = "@METHODS.register_module('cell')\nclass {}(SimCLR):\n    revision = {}"
    for name, revision in (("First", 1), ("First", 2), ("Renamed", 3)):
        exec(cell.format(name, revision), {"__name__": "__main__", "METHODS": METHODS, "SimCLR": SimCLR})
        assert revisions(load_config("simclr_digits_lt", Overrides(method="cell")))["method"] == revision


def test_two_files_cannot_share_a_name(cli, register):
    for name in ("one_clash", "two_clash"):
        code = "import ltssl\n@ltssl.METHODS.register_module('clash')\nclass A(ltssl.Method): ...\n"
        Path(f"{name}.py").write_text(code)
    assert (
        "two_clash reuses a name" in cli("list", "--custom-imports", "one_clash", "two_clash", status=1).err
    )


def test_a_file_inside_the_package_is_a_built_in(register):
    scope = {"__name__": "ltssl.methods.mine", "METHODS": METHODS, "kind": type("Mine", (SimCLR,), {})}
    exec("METHODS.register_module('mine', module=kind)", scope)
    assert "mine" in METHODS.module_dict and not METHODS.is_own("mine")


def test_a_worker_does_not_train_the_built_in_for_a_notebooks_class(register, tmp_path):
    from ltssl.sweeps import Selection, read_suite
    from ltssl.sweeps.cell import run_cell

    register(METHODS, "later", type("Shipped", (SimCLR,), {}), shipped=True)
    register(METHODS, "later", mine())
    (cell,) = read_suite(dict(config=SHORT, methods=["later"]), tmp_path, Overrides(), Selection())
    del METHODS.module_dict["later"]  # as in a new process
    assert "other code under a component's name" in run_cell(cell, False).error
    assert not cell.path.exists()
