"""Which path a card gets, and what the user is told when it cannot be used."""

import re
from contextlib import nullcontext
from pathlib import Path

import pytest
import tiny
import torch

import ltssl
from ltssl.config import Overrides, load_config
from ltssl.device import Placement, environment, place, placement
from ltssl.device.cards import choose_device
from ltssl.logs import warn_once
from ltssl.methods.simclr import SimCLR

OLD_DRIVER = dict(driver=False)
V100 = dict(capability=(7, 0), name="Tesla V100")


def runtime(**keys):
    options = {f"runtime.{key}": value for key, value in keys.items()}
    return load_config("simclr_cifar100_lt", Overrides(options=options))["runtime"]


@pytest.mark.parametrize(("capability", "precision"), [((7, 5), "fp16"), ((8, 6), "bf16")])
def test_the_default_path(cards, monkeypatch, capability, precision):
    cards(capability=capability)
    monkeypatch.setattr(placement, "compiler_problem", lambda device: None)
    chosen = place(dict(device="auto", precision="auto", compile="auto", graph=True, workers=2))
    assert (chosen.precision, chosen.compile, chosen.graph) == (precision, True, True)
    assert ("the card has no bf16" in chosen.describe()) == (precision == "fp16")
    assert not place(runtime(activation_checkpointing=True)).graph


@pytest.mark.parametrize(
    ("built", "card", "runs"),
    [
        (["sm_80"], (8, 9), True),
        (["sm_86"], (8, 0), False),
        (["sm_90a"], (10, 0), False),
        (["sm_90", "compute_90"], (12, 0), True),
        (["sm_100", "sm_120"], (12, 1), True),
        (["gfx90a"], (9, 0), True),
    ],
)
def test_which_cards_a_build_supports(cards, built, card, runs):
    cards(built=built, capability=card)
    with nullcontext() if runs else pytest.raises(ltssl.UserError, match="does not support"):
        assert choose_device("auto").type == "cuda"


@pytest.mark.parametrize("count", [1, 4])
@pytest.mark.parametrize(
    "command", ["train bcl_s2la_cifar100_lt", "sweep table1 --seeds 0 --ratios 100 --jobs 2"]
)
@pytest.mark.parametrize(
    ("card", "cause"), [(OLD_DRIVER, "driver 580 or later"), (V100, "V100.*7.0.*older CUDA")]
)
def test_a_gpu_that_cannot_be_used_is_an_error(cli, cards, count, command, card, cause):
    cards(count, **card)
    assert re.search(f"{cause}.*runtime.device=cpu", cli(*command.split(), status=1).err)
    assert not Path("work_dirs").exists()


@pytest.mark.parametrize("card", [OLD_DRIVER, V100])
def test_the_cpu_can_be_chosen(cards, card):
    cards(**card)
    assert place(runtime(device="cpu")).device.type == "cpu"
    assert place(load_config("bcl_cifar100_lt_cpu")["runtime"]).device.type == "cpu"
    with pytest.raises(ltssl.UserError):
        place(runtime(device="cuda", cpu_fallback=True))


def test_a_small_recipe_only_warns(cli, cards):
    cards(2, **OLD_DRIVER)
    warn_once.cache_clear()
    suite = tiny.write("suite.py", dict(config=tiny.CONFIG | dict(runtime={}, epochs=1)))
    log = cli("sweep", suite).err
    assert log.count("Warning: There is a GPU, but CUDA does not start") == 1
    assert "Running on cpu" in log
    cli("evaluate", next(Path().glob("work_dirs/suite/*/seed0")), "--protocol", "standardized")


@pytest.mark.parametrize("wrapped", [False, True])
def test_running_out_of_memory_names_the_keys(cli, register, wrapped):
    class Large(SimCLR):
        def begin_epoch(self, ctx):
            error = torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")
            if wrapped:
                raise RuntimeError("the compiler failed") from error
            raise error

    config = tiny.write("tiny.py", method=register(ltssl.METHODS, "large", Large))
    assert "runtime.activation_checkpointing=True" in cli("train", config, status=1).err


def test_without_a_checkout_the_commit_comes_from_the_environment(monkeypatch):
    monkeypatch.setenv("LTSSL_COMMIT", "0123456789ab")
    for checkout, expected in ((None, "0123456789ab"), ("ba9876543210", "ba9876543210")):
        monkeypatch.setattr(environment, "_commit", lambda found=checkout: found)
        assert environment.environment(Placement())["commit"] == expected
