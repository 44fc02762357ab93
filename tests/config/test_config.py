from pathlib import Path

import pytest

from ltssl.config import Overrides, built_in, dump, load_config
from ltssl.formats.nested import flatten
from ltssl.schedules import epoch_at

RELEASED = (Path(__file__).parents[1] / "promises/config_names.txt").read_text().split()


@pytest.mark.parametrize("name", sorted({*RELEASED, *built_in("config"), "dino_s2la_folder"}))
def test_built_in_resolves_and_survives_a_dump(name, tmp_path):
    config = load_config(name)
    assert config["name"] == name
    assert name.endswith(config["recipe"])
    assert name.startswith(config["method"]["type"])
    assert ("s2la" in config["plugins"]) == ("_s2la_" in name)
    assert load_config(config) == config
    (tmp_path / "dumped.py").write_text(dump(config))
    assert load_config(tmp_path / "dumped.py") == config


@pytest.mark.parametrize("data", ["cifar100_lt", "imagenet_lt", "places_lt"])
@pytest.mark.parametrize("method", ["simclr", "focal", "sdclr", "bcl"])
def test_flags_compose_what_the_leaves_hold(method, data):
    composed = load_config(f"simclr_{data}", Overrides(method=method, plugins=["s2la"]))
    assert composed == load_config(f"{method}_s2la_{data}")
    assert load_config(f"{method}_s2la_{data}", Overrides(plugins=["none"])) == load_config(
        f"{method}_{data}"
    )


@pytest.mark.parametrize(
    ("name", "epochs", "batch_size", "weight_decay", "start", "tau"),
    [
        ("bcl_s2la_cifar100_lt", 1000, 512, 5e-4, 500, 0.05),
        ("bcl_s2la_imagenet_lt", 500, 256, 1e-4, 400, 0.02),
    ],
)
def test_the_papers_recipes(name, epochs, batch_size, weight_decay, start, tau):
    config = load_config(name)
    optimizer, s2la = config["optimizer"], config["plugins"]["s2la"]
    assert (config["epochs"], config["batch_size"]) == (epochs, batch_size)
    assert (optimizer["lr"], optimizer["weight_decay"]) == (0.5, weight_decay)
    assert epoch_at(s2la["start"], epochs) == epoch_at(config["schedule"]["knee"], epochs) == start
    assert s2la["tau"] == tau


def test_the_users_values_win_over_presets_and_flags_over_both(tmp_path):
    (tmp_path / "base.py").write_text("recipe = 'cifar100_lt'\nmethod = 'simsiam'\nepochs = 7\n")
    (tmp_path / "mine.py").write_text("_base_ = 'base.py'\noptimizer = dict(weight_decay=0)\n")
    config = load_config(tmp_path / "mine.py", Overrides(seed=3, options={"seed": 1, "batch_size": 8}))
    assert (config["epochs"], config["seed"], config["batch_size"]) == (7, 3, 8)
    assert (config["optimizer"]["lr"], config["optimizer"]["weight_decay"]) == (0.06, 0)


def test_another_type_drops_the_old_arguments():
    written = {"recipe": "digits_lt", "method": {"type": "focal", "gamma": 3}, "backbone": {"stem_stride": 2}}
    config = load_config(written, Overrides(method="simclr", options={"backbone": "resnet18"}))
    assert "gamma" not in config["method"]
    assert config["backbone"]["name"] == "resnet18"


def test_a_wrapper_wraps_the_configs_method():
    assert load_config("moco_digits_lt", Overrides(method="rwsam"))["method"]["base"]["queue_size"] == 256


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("mine.py", b"recipe = 'digits_lt'\r\nepochs = 3  # caf\xc3\xa9\r\n"),
        ("my config.v2.py", b"recipe = 'digits_lt'\nepochs = 3\n"),
        ("mine.yaml", b"recipe: digits_lt\nepochs: 3\noptimizer: {weight_decay: 5e-4}\n"),
        ("mine.json", b'{"recipe": "digits_lt", "epochs": 3}'),
    ],
)
def test_files_as_editors_save_them(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    clean = load_config({"recipe": "digits_lt", "epochs": 3, "name": Path(name).stem})
    assert load_config(tmp_path / name) == clean


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_another_encoding_is_named(cli, encoding):
    Path("mine.py").write_text("recipe = 'digits_lt'  # café\n", encoding=encoding)
    assert "UTF-8 without a byte-order mark" in cli("train", "mine.py", status=1).err


def test_print_config_and_list(cli):
    printed = cli(
        "train", "simclr_digits_lt", "--print-config", "--cfg-options", "augment.scale=(0.9,1.1)"
    ).out
    assert "'scale': [0.9, 1.1]" in printed
    assert list(Path().iterdir()) == []
    listed = cli("list").out
    assert all(
        name in listed for name in ("bcl_s2la_cifar100_lt", "table1", "rwsam", "s2la", "places_lt", "timm")
    )


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("simclr_cifar100_lt", {"method": "bcl", "method.dim": 8}, {"method.type": "bcl"}),
        ("simclr_cifar100_lt", {"data": "cifar10_lt", "data.subsample": 0.5}, {"data.type": "cifar10_lt"}),
        (
            "simclr_folder",
            {"backbone": "resnet34", "backbone.pretrained": True},
            {"backbone.name": "resnet34"},
        ),
        ("rwsam_digits_lt", {"method.base": "bcl", "method.base.dim": 8}, {"method.base.type": "bcl"}),
        ("focal_digits_lt", {"method.type": "bcl", "method.dim": 8}, {"method.type": "bcl"}),
        ("simclr_digits_lt", {"plugins": "s2la", "plugins.s2la.tau": 1}, {}),
    ],
)
def test_a_name_and_a_key_of_its_section_both_apply_in_any_order(name, options, expected):
    for pairs in (list(options.items()), list(options.items())[::-1]):
        flat = flatten(load_config(name, Overrides(options=dict(pairs))))
        assert (expected | dict(list(options.items())[1:])).items() <= flat.items()


def test_plugins_may_come_with_arguments():
    assert (
        load_config("simclr_digits_lt", Overrides(plugins={"s2la": {"tau": 0.3}}))["plugins"]["s2la"]["tau"]
        == 0.3
    )


def test_a_variant_does_not_take_the_name_of_another_config():
    config = load_config("simclr_cosine_temperature_cifar100_lt", Overrides(plugins=["s2la"]))
    assert config["name"] == "simclr_s2la_simclr_cosine_temperature_cifar100_lt"


@pytest.mark.parametrize("file", ["mine/random.py", "mine/json.py"])
def test_a_module_with_a_taken_name_is_refused(cli, file):
    Path("mine").mkdir()
    Path(file).touch()
    assert "Rename the file" in cli("list", "--custom-imports", file, status=1).err


def test_a_missing_base_and_an_unused_data_root_are_named(cli):
    Path("mine.py").write_text("_base_ = 'simclr_digits_lt.py'\n")
    assert "--print-config" in cli("train", "mine.py", status=1).err
    assert (
        "reads no folder" in cli("train", "simclr_digits_lt", "--data-root", "photos", "--print-config").err
    )
