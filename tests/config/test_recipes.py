"""Recipes of the user's own, and seeing where a value came from."""

import re
from pathlib import Path

import pytest
import tiny

import ltssl
from ltssl import UserError
from ltssl.config import Overrides, built_in, load_config
from ltssl.config.loading import load_resolved
from ltssl.config.recipes import describe_presets
from ltssl.formats import read_record
from ltssl.formats.nested import flatten

pytestmark = pytest.mark.usefixtures("register")

RECIPE = dict(
    recipe="digits_lt",
    **{key: tiny.CONFIG[key] for key in ("batch_size", "data", "backbone", "evaluation", "runtime")},
    epochs=2,
    method_presets=dict(focal=dict(arguments=dict(gamma=3), optimizer=dict(lr=0.07))),
)


@pytest.fixture
def lab(cli):
    Path("lab/recipes").mkdir(parents=True)
    tiny.write("lab/recipes/ours.py", RECIPE)
    return tiny.write("lab/run.py", dict(recipe="recipes/ours.py", method="focal"))


def test_a_recipe_file_trains_and_its_run_outlives_it(cli, lab):
    assert "Presets of focal change method, optimizer." in cli("train", lab).err
    run = Path("work_dirs/run/seed0")
    config = read_record(run / "result.json")["config"]
    assert (config["recipe"], config["method"]["gamma"], config["epochs"]) == ("ours.py", 3, 2)
    Path("lab/recipes/ours.py").unlink()
    assert "has finished" in cli("train", run / "config.py", "--work-dir", run, "--resume").err
    assert "There is no recipe file" in cli("train", lab, status=1).err


def test_a_recipe_keeps_the_presets_of_its_base_and_is_read_afresh(lab):
    config = load_config(lab, Overrides(method="moco", plugins=["s2la"]))
    assert (config["method"]["queue_size"], config["schedule"]["knee"]) == (256, 0.5)
    tiny.write("lab/recipes/ours.py", RECIPE, epochs=9)
    assert load_config(lab)["epochs"] == 9


@pytest.mark.parametrize("name", ["cifar100_lt", "imagenet_lt"])
def test_a_copy_of_a_built_in_recipe_gives_its_config(cli, name):
    Path("copy.py").write_text(built_in("recipe")[name].read_text())
    for method in ("simsiam", "bcl_d", "rwsam"):
        written = dict(name="a", method=method, plugins=["s2la_random"])
        copied = load_config(written | dict(recipe="copy.py"))
        assert copied | {"recipe": name} == load_config(written | dict(recipe=name))


def test_the_file_lies_beside_whatever_names_it(cli, lab):
    expected = str(Path("lab/recipes/ours.py").absolute())
    Path("child.py").write_text("_base_ = 'lab/run.py'\n")
    assert load_config("child.py")["recipe"] == expected
    flag = Overrides(options={"recipe": "lab/recipes/ours.py"})
    assert load_config("focal_digits_lt", flag)["method"]["gamma"] == 3
    assert load_config(dict(recipe=Path(expected)))["name"] == "simclr_ours"
    parts = [dict(config=dict(recipe="recipes/ours.py")), dict(options=dict(recipe="recipes/ours.py"))]
    tiny.write("lab/suite.py", dict(config="bcl_digits_lt", parts=parts))
    listed = cli("sweep", "lab/suite.py", "--dry-run").out
    assert re.findall(r"suite/(\w+)-", listed) == ["simclr_ours_r10", "bcl_ours_r10"]


def test_a_recipe_brings_its_own_method_and_presets_it(cli, lab):
    code = "import ltssl\nfrom ltssl.methods.simclr import SimCLR\n"
    Path("lab/recipes/lab_method.py").write_text(
        code + "@ltssl.METHODS.register_module('ours')\nclass Ours(SimCLR): ...\n"
    )
    presets = dict(ours=dict(epochs=5))
    tiny.write("lab/recipes/ours.py", RECIPE, custom_imports=["lab_method"], method_presets=presets)
    config = load_config(lab, Overrides(method="ours"))
    assert config["epochs"] == 5
    assert config["custom_imports"] == {"imports": [str(Path("lab/recipes/lab_method.py").absolute())]}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (dict(method_presets=dict(simsam=dict(epochs=3))), "Did you mean 'simsiam'"),
        (dict(plugin_presets=dict(s2l=dict(epochs=3))), "Did you mean 's2la'"),
        (dict(from_weights=dict(epoch=3)), "Did you mean 'epochs'"),
        (dict(from_weights=dict(method_presets=dict(dno={}))), "Did you mean 'dino'"),
        (dict(from_weights=dict(backbone="resnet18")), "takes no `backbone`"),
        (dict(epoch=3), "Did you mean 'epochs'"),
        (dict(method="bcl"), "belongs in a config"),
        (dict(recipe="ours.py"), "builds on itself"),
        (dict(method_presets=["focal"]), "must be a dict"),
        (dict(method_presets=dict(focal=dict(gamma=3))), "method_presets.focal.gamma"),
        (dict(method_presets=dict(focal=dict(arguments=dict(gama=3)))), "Did you mean 'gamma'"),
    ],
)
def test_a_mistake_in_a_recipe_is_named(lab, change, message):
    tiny.write("lab/recipes/ours.py", RECIPE | change)
    with pytest.raises(UserError, match=message):
        load_config(lab)


def test_each_value_names_its_origin_and_the_output_is_a_config(cli):
    tiny.write("mine.py", dict(recipe="imagenet_lt", method=dict(type="simsiam", dim=64), batch_size=8))
    flags = ["--method", "rwsam", "--plugin", "s2la", "--seed", 3, "--cfg-options", "backbone=resnet18"]
    Path("shown.py").write_text(cli("train", "mine.py", *flags, "--print-config", "--show-origin").out)
    resolved = load_resolved(
        "mine.py", Overrides(None, 3, None, None, "rwsam", ["s2la"], {"backbone": "resnet18"})
    )
    assert load_config("shown.py") == resolved.config
    assert re.search(r"'lr': 0.05, +# preset simsiam of imagenet_lt\n", Path("shown.py").read_text())
    expected = {
        "seed": "--seed",
        "batch_size": "mine.py",
        "epochs": "preset simsiam of imagenet_lt",
        "augment.size": "recipe imagenet_lt",
        "optimizer.momentum": "default",
        "backbone.name": "--cfg-options",
        "method.type": "--method",
        "method.rho": "preset rwsam of imagenet_lt",
        "method.base.type": "mine.py",
        "method.base.dim": "mine.py",
        "method.base.layers": "preset simsiam of imagenet_lt",
        "plugins.s2la.tau": "preset s2la of imagenet_lt",
        "schedule.knee": "preset s2la of imagenet_lt",
    }
    assert {key: resolved.origin(key) for key in expected} == expected


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("simclr_digits_lt", dict(method="moco")),
        ("simclr_digits_lt", dict(method="mae")),
        ("simclr_cifar100_lt", dict(method="sdclr", plugins=["s2la"])),
        ("simclr_folder", dict(method="msn", data_root=".")),
        ("mae_digits_lt", dict(method="simclr")),
        ("simsiam_cifar10_lt", dict(method="byol")),
        ("bcl_s2la_cifar100_lt", dict(plugins=["none"])),
        ("rwsam_digits_lt", dict(options={"method.base": "moco"})),
    ],
    ids=str,
)
def test_a_printed_config_takes_the_presets_of_a_component_chosen_by_flag(name, flags):
    printed = load_config(name, Overrides(data_root=flags.get("data_root")))
    assert load_config(printed, Overrides(**flags)) == load_config(name, Overrides(**flags))


def test_what_its_user_changed_in_a_printed_config_stays(cli, caplog):
    own = {"epochs": 7, "backbone.channels": [8, 8, 8, 8], "optimizer.weight_decay": 0.1}
    tiny.write("all.py", load_config("simclr_cifar100_lt", Overrides(options=own)))
    for method in ("simsiam", "sdclr"):
        expected = load_config("simclr_cifar100_lt", Overrides(method=method, options=own))
        assert load_config("all.py", Overrides(method=method)) == expected
    assert "epochs=7 (the preset is 1600)" in caplog.text
    by_hand = dict(recipe="digits_lt", optimizer=dict(lr=0.3))
    assert load_config(by_hand, Overrides(method="moco"))["optimizer"]["lr"] == 0.3


IMAGENET = {"augment.mean": [0.485, 0.456, 0.406], "augment.std": [0.229, 0.224, 0.225]}


@pytest.mark.parametrize(
    ("recipe", "method", "expected"),
    [
        ("cifar100_lt", "bcl", {"backbone.init": "uniform"}),
        ("cifar100_lt", "sdclr", {"backbone.init": "kaiming", "method.projector_layers": 2}),
        ("cifar100_splits", "simclr", {**IMAGENET, "backbone.init": "kaiming", "method.projector_layers": 2}),
        ("cifar10_splits", "sdclr", {**IMAGENET, "method.projector_layers": 3}),
        ("cifar100_splits", "bcl_d", {"method.projector_layers": 2}),
        ("imagenet100_lt", "sdclr", {"method.projector_layers": 3}),
        ("imagenet_lt", "vicreg", {"method.variance": 12.5}),
        ("cifar100_lt", "isogclr", {"method.last_norm": False, "schedule.final_lr": 8e-4}),
    ],
)
def test_presets_are_those_of_their_sources(recipe, method, expected):
    assert flatten(load_config(dict(recipe=recipe, method=method))).items() >= expected.items()


def test_a_presets_initialisation_is_left_out_where_it_would_do_nothing(lab):
    tiny.write("lab/recipes/ours.py", dict(recipe="cifar100_lt", backbone="resnet34"))
    assert "init" not in load_config(lab, Overrides(method="sdclr"))["backbone"]
    loaded = load_config("sdclr_cifar100_lt", Overrides(options={"backbone.checkpoint": "a.pth"}))
    assert loaded["backbone"]["init"] == "uniform"


def test_the_log_names_the_presets_that_were_taken():
    assert list(describe_presets(load_config("simclr_digits_lt"))) == []
    (line,) = describe_presets(load_config("simsiam_cifar10_lt", Overrides(epochs=5)))
    assert line.startswith("Presets of simsiam change augment, optimizer, schedule.")


def test_a_presets_argument_replaces_the_inherited_one_whole(lab):
    presets = dict(dino=dict(arguments=dict(local_view=dict(size=64))))
    tiny.write("lab/recipes/ours.py", dict(recipe="imagenet_lt", method_presets=presets))
    assert load_config(lab, Overrides(method="dino"))["method"]["local_view"] == {"size": 64}


def test_a_config_can_replace_a_section_of_its_recipe():
    config = load_config(dict(recipe="imagenet_lt", schedule=dict(_delete_=True, by_step=True)))
    assert config["schedule"]["warmup"] != load_config("simclr_imagenet_lt")["schedule"]["warmup"]


def test_a_recipes_name_is_a_config_of_its_usual_method():
    assert load_config("specimens") == load_config("simclr_specimens")
    assert load_config("folder", Overrides(method="bcl")) == load_config("bcl_folder")


def test_a_name_that_is_no_recipe_points_to_files():
    with pytest.raises(UserError, match="by its file"):
        ltssl.train(dict(recipe="ours"))
