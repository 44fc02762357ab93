"""Defaults that would train or measure the wrong thing."""

import pytest
import tiny
import torch
from torch import nn

import ltssl
from ltssl.augment import Augment
from ltssl.config import Overrides, load_config
from ltssl.config.resuming import as_begun
from ltssl.data import ArraySet
from ltssl.data.loading import load_splits
from ltssl.device import Placement
from ltssl.evaluation.settling import settle
from ltssl.runs.opening import without_training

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


def test_a_run_resumes_with_the_preset_that_it_began_with(tmp_path):
    config = tiny.CONFIG | dict(method="sdclr", plugins=[], epochs=1)
    old = ltssl.train(config, work_dir=tmp_path / "old", cfg_options={"backbone.init": "uniform"})
    assert ltssl.train(config, work_dir=tmp_path / "old", resume=True) == old
    new = ltssl.train(config, work_dir=tmp_path / "new")
    assert new["hashes"]["protocol"] == old["hashes"]["protocol"]
    assert new["hashes"]["recipe"] != old["hashes"]["recipe"]


def test_only_corrected_presets_are_taken_from_the_stored_run():
    def loaded(name, options):
        return load_config(name, Overrides(options=options))

    name = "simclr_colt_cifar100_splits"
    former = {"augment.mean": (0, 0, 0), "augment.std": (1, 1, 1), "backbone.init": "uniform"}
    begun = loaded(name, former | {"plugins.colt.seeding": "random"})
    saved = loaded(name, former)
    del saved["plugins"]["colt"]["seeding"], saved["backbone"]["init"]
    assert as_begun(load_config(name), saved) == begun
    chosen = loaded("simclr_cifar100_lt", {"backbone.init": "kaiming"})
    assert as_begun(chosen, load_config("simclr_cifar100_lt")) == chosen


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
