"""Mistakes end before training, with the cause and the remedy, and leave nothing behind."""

from pathlib import Path

import pytest
import tiny
import torch

import ltssl


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("simclr_digit_lt", "Did you mean 'simclr_digits_lt'"),
        ("configs/simclr_digits_lt.py", "The built-in one is called simclr_digits_lt"),
        ("tiny.py --method simcrl", "Did you mean 'simclr'"),
        ("tiny.py --plugin s2al", "Did you mean 's2la'"),
        ("tiny.py --cfg-options epoch=3", "Did you mean 'epochs'"),
        ("tiny.py --cfg-options plugins.s2la.tua=1", "Did you mean 'plugins.s2la.tau'"),
        ("tiny.py --cfg-options optimizer.lr=fast", "`optimizer.lr` cannot be 'fast'"),
        ("tiny.py --cfg-options optimizer.lr=nan", "`optimizer.lr` cannot be"),
        ("tiny.py --cfg-options epochs", "takes KEY=VALUE"),
        ("tiny.py --cfg-options backbone.channels=[8,8", "brackets"),
        ("tiny.py --cfg-options backbone=resnet81", "Did you mean"),
        ("tiny.py --cfg-options backbone.checkpoint=gone.pth", "no checkpoint file"),
        ("tiny.py --cfg-options data.imbalance_ratio=0.01", "imbalance"),
        ("tiny.py --cfg-options data.imbalance_ratio=9000", "9"),
        ("tiny.py --method rwsam --cfg-options method.base=rwsam", "itself a wrapper"),
        ("tiny.py --plugin oracle --cfg-options plugins.oracle.bins=7", "bins"),
        ("tiny.py --batch-size 512", "larger than the training set"),
        ("tiny.py --batch-size 1", "`batch_size` cannot be 1"),
        ("tiny.py --epochs 0", "`epochs` cannot be 0"),
        ("tiny.py --seed -1", "`seed` cannot be -1"),
        ("tiny.py --custom-imports absent", "Cannot import 'absent'"),
        ("tiny.py --work-dir tiny.py", "Cannot write to tiny.py"),
        ("tiny.py --cfg-options name=..", "cannot be '..'"),
        (f"tiny.py --cfg-options name={'n' * 300}", "more than 255 bytes"),
        ("tiny.py --cfg-options data.groupby=count", "Did you mean 'data.group_by'"),
        ("tiny.py --cfg-options backbone.prefix=teacher", "Set `backbone.checkpoint` too"),
        ("simclr_cifar100_lt --data-root nowhere", "nowhere does not exist"),
        ("bcl_s2la_imagenet_lt --data-root nowhere", "nowhere does not exist"),
    ],
)
def test_mistake(cli, arguments, said):
    tiny.write("tiny.py")
    assert said in cli("train", *arguments.split(), status=1).err
    assert [path.name for path in Path().iterdir()] == ["tiny.py"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("recipe = 'digits_lt'\nepochs = = 3\n", "line 2"),
        ("epochs = 3\n", "needs a `recipe`"),
        ("recipe = 'digits_lt'\ncustom_hooks = [dict(type='Nope')]\n", "Unknown hook 'Nope'"),
    ],
)
def test_broken_config_file(cli, text, said):
    Path("mine.py").write_text(text)
    assert said in cli("train", "mine.py", status=1).err


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("a.yaml", "optimizer:\n  lr: 1\noptimizer:\n  momentum: 0.8\n", "'optimizer' on lines 1 and 3"),
        ("a.yml", "data:\n  subsample: 1\n  subsample: 0.5\n", "'subsample' on lines 2 and 3"),
        ("a.json", '{"epochs": 1, "epochs": 2}', "'epochs' is repeated"),
    ],
)
def test_a_repeated_key_in_a_file_or_its_base(cli, name, text, said):
    Path(name).write_text(text)
    tiny.write("tiny.py", {"_base_": name, "recipe": "digits_lt"})
    for config in (name, "tiny.py"):
        assert said in cli("train", config, "--print-config", status=1).err


def test_yaml_anchors_are_no_repeats(cli):
    Path("a.yaml").write_text("recipe: digits_lt\n_a: &a {lr: 0.1}\noptimizer:\n  <<: *a\n  lr: 0.2\n")
    assert "'lr': 0.2" in cli("train", "a.yaml", "--print-config").out


@pytest.mark.parametrize("size", ["2", "two"])
def test_world_size_without_torchrun(cli, monkeypatch, size):
    monkeypatch.setenv("WORLD_SIZE", size)
    assert "with torchrun, or unset WORLD_SIZE" in cli("train", tiny.write("tiny.py"), status=1).err


def test_a_users_config_is_not_overwritten(cli):
    before = Path(tiny.write("config.py")).read_text()
    assert "--overwrite" in cli("train", "config.py", "--work-dir", ".", status=1).err
    assert Path("config.py").read_text() == before


@pytest.mark.parametrize(
    ("output", "said"),
    [
        (lambda z: z.mean(), "must return an ltssl.Output"),
        (lambda z: ltssl.Output(z.mean((0, 2)).detach(), z), "has no gradient"),
        (lambda z: ltssl.Output(z.mean(), z), "one loss for each image"),
        (lambda z: ltssl.Output(z.mean((0, 2)), z[0]), "[views, images, width]"),
        (lambda z: ltssl.Output(z.mean((0, 2)), z, log={"rate": 0.5}), "scalar tensor"),
    ],
)
def test_wrong_output_of_an_outside_method(cli, register, output, said):
    class Mine(ltssl.Method):
        def forward(self, batch):
            return output(ltssl.encode(batch.views, self.backbone))

    assert (
        said
        in cli("train", tiny.write("tiny.py", method=register(ltssl.METHODS, "mine", Mine)), status=1).err
    )


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_asking_for_a_missing_gpu(cli):
    assert (
        "sees no GPU"
        in cli("train", "simclr_digits_lt", "--cfg-options", "runtime.device=cuda", status=1).err
    )
