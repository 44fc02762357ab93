"""Defaults that would train or measure the wrong thing."""

import pytest
import tiny
import torch
from torch import nn

import ltssl
from ltssl.augment import Augment
from ltssl.config import Overrides, load_config
from ltssl.config.stored import as_begun
from ltssl.data import ArraySet
from ltssl.data.loading import load_splits
from ltssl.device import Placement
from ltssl.evaluation.norm_statistics import settle
from ltssl.runs.backbones import without_training

HELD = dict(type="digits_lt", validation=0.5)


@pytest.mark.parametrize("change", [dict(method="supervised", plugins=[]), dict(plugins=["oracle"])], ids=str)
def test_no_component_learns_the_labels_of_validation_images(tmp_path, change):
    with pytest.raises(ltssl.UserError, match="also validation images.*train_on_validation=False"):
        ltssl.train(tiny.CONFIG | change | dict(data=HELD), work_dir=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_validation_images_can_be_left_out_of_pretraining():
    whole, left = load_splits(HELD), load_splits(HELD | dict(train_on_validation=False))
    held = set(whole.validation.digests())
    assert set(left.train.digests()) == set(whole.train.digests()) - held != set(whole.train.digests())
    assert left.groups == whole.groups and set(left.validation.digests()) == held


def test_a_supervised_run_gets_no_validation_split_afterwards(tmp_path):
    config = tiny.CONFIG | dict(method="supervised", plugins=[], epochs=1)
    ltssl.train(config, work_dir=tmp_path)
    for again in (ltssl.evaluate, lambda at, **keys: ltssl.train(config, work_dir=at, resume=True, **keys)):
        with pytest.raises(ltssl.UserError, match="also validation images"):
            again(tmp_path, cfg_options={"data.validation": 0.5})


def test_a_run_resumes_with_the_preset_that_it_began_with_but_not_without_its_users_keys(tmp_path, caplog):
    config = tiny.CONFIG | dict(method="sdclr", plugins=[], epochs=1)
    old = ltssl.train(config, work_dir=tmp_path, cfg_options={"backbone.init": "uniform"})
    with pytest.raises(ltssl.UserError, match="backbone.init"):
        ltssl.train(config, work_dir=tmp_path, resume=True)
    saved = tiny.checkpoint(tmp_path)
    saved["given"].remove("backbone.init")  # as if the preset had been so
    torch.save(saved, tmp_path / "checkpoint.pth")
    assert ltssl.train(config, work_dir=tmp_path, resume=True) == old
    assert "keeps the backbone.init" in caplog.text


def test_a_run_from_before_a_key_came_keeps_its_old_value_unless_the_user_sets_it():
    name = "simclr_colt_cifar100_splits"
    former = {"augment.mean": (0, 0, 0), "backbone.init": "uniform", "plugins.colt.seeding": "random"}
    begun, saved = (load_config(name, Overrides(options=former)) for _ in range(2))
    del saved["plugins"]["colt"]["seeding"], saved["backbone"]["init"]
    assert as_begun(load_config(name), [], {"config": saved}) == begun
    assert as_begun(load_config(name), list(former), {"config": saved}) == load_config(name)


@pytest.mark.parametrize(
    "other", [dict(method="bcl"), dict(plugins=["s2la"]), dict(backbone="resnet34"), dict(recipe="specimens")]
)
def test_another_choice_is_never_taken_for_a_changed_default(other):
    first, second = (load_config(dict(recipe="folder") | keys) for keys in ({}, other))
    for then, now in (first, second), (second, first):
        assert as_begun(now, [], {"config": then}) != then


def test_an_edited_recipe_of_the_users_is_not_resumed(cli):
    config = tiny.CONFIG | dict(recipe="ours.py", epochs=1)
    tiny.write("ours.py", dict(recipe="digits_lt", optimizer=dict(momentum=0.5)))
    ltssl.train(config, work_dir="run")
    tiny.write("ours.py", dict(recipe="digits_lt"))
    with pytest.raises(ltssl.UserError, match="optimizer.momentum"):
        ltssl.train(config, work_dir="run", resume=True)


def test_settled_statistics_are_those_of_the_images():
    images = torch.randint(256, (64, 3, 8, 8), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    net = nn.Sequential(nn.Conv2d(3, 4, 1), nn.BatchNorm2d(4)).eval()
    augment = Augment(size=8, crop_area=None, flip=0, jitter=0, grey=0)
    settle(net, ArraySet(images), augment, 16, 0, Placement())
    variance, mean = torch.var_mean(net[0](augment.plain(images)), (0, 2, 3))
    torch.testing.assert_close(net[1].running_mean, mean)
    torch.testing.assert_close(net[1].running_var, variance, rtol=0.01, atol=0)
    assert not net.training


def test_an_untrained_network_is_settled_if_it_has_statistics(cli):
    run, backbone = ltssl.runs.load_any("untrained", tiny.CONFIG)
    record = ltssl.runs.evaluate_run(run, backbone, ltssl.runs.Request())
    assert record["config"]["method"] == {"type": "untrained", "settled": True}
    assert backbone.bn1.running_mean.all()
    assert without_training(load_config("mae_digits_lt"))["method"] == {"type": "untrained"}
