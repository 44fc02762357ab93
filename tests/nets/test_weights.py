from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file

from ltssl.errors import UserError
from ltssl.nets import build_backbone, load_weights

TINY = {"type": "cifar_resnet", "layers": (1, 1, 1, 1), "channels": (4, 4, 8, 16)}


def state(seed=0, prefix="", **changes):
    torch.manual_seed(seed)
    return {prefix + key: value for key, value in build_backbone(TINY | changes).state_dict().items()}


def assert_loads(path):
    torch.manual_seed(9)
    found = build_backbone(TINY | {"checkpoint": str(path)}).state_dict()
    torch.testing.assert_close(dict(found), state(), atol=0, rtol=0)


CONTENTS = {
    "bare": state,
    "with a classifier": lambda: state() | {"fc.weight": torch.ones(3, 16)},
    "nested and prefixed": lambda: {"epoch": 3, "state_dict": state(prefix="module.backbone.")},
    "two equal encoders": lambda: state(prefix="encoder_q.") | state(prefix="encoder_k."),
    "a student and a teacher": lambda: {"student": state(1, "module."), "teacher": state(prefix="backbone.")},
    "after another network": lambda: state(1, "big.", layers=(2, 1, 1, 1)) | state(prefix="small."),
    "no counters": lambda: {key: value for key, value in state().items() if "num_batches" not in key},
}
MISFITS = {
    "wider": lambda: state(channels=(4, 4, 8, 32)),
    "deeper": lambda: state(layers=(1, 2, 1, 1)),
    "one tensor short": lambda: {key: value for key, value in state().items() if key != "bn1.running_var"},
    "unrelated": lambda: {"weight": torch.ones(3)},
    "no dict": lambda: torch.ones(3),
}


@pytest.mark.parametrize("name", CONTENTS)
def test_the_backbone_is_found(tmp_path, name):
    torch.save(CONTENTS[name](), tmp_path / "weights.pth")
    assert_loads(tmp_path / "weights.pth")


def test_safetensors_are_read_without_torch_load(tmp_path, monkeypatch):
    save_file(state(prefix="backbone."), tmp_path / "model.safetensors")
    monkeypatch.delattr(torch, "load")
    assert_loads(tmp_path / "model.safetensors")


@pytest.mark.parametrize("name", MISFITS)
def test_a_mismatch_is_an_error_and_loads_nothing(tmp_path, name):
    torch.save(MISFITS[name](), tmp_path / "weights.pth")
    torch.manual_seed(9)
    backbone = build_backbone(TINY)
    with pytest.raises(UserError, match="does not fit the backbone"):
        load_weights(backbone, tmp_path / "weights.pth")
    torch.testing.assert_close(dict(backbone.state_dict()), state(9), atol=0, rtol=0)


@pytest.mark.parametrize("name", ["weights.pth", "weights.safetensors"])
def test_a_pickle_that_runs_code_is_refused_and_not_run(tmp_path, name):
    marker = tmp_path / "ran"

    class Payload:
        def __reduce__(self):
            return Path.touch, (marker,)

    torch.save(state() | {"extra": Payload()}, tmp_path / name)
    with pytest.raises(UserError, match="Cannot read"):
        load_weights(build_backbone(TINY), tmp_path / name)
    assert not marker.exists()
    with (tmp_path / name).open("rb") as file:
        torch.load(file, weights_only=False)
    assert marker.exists()  # so the payload was live


@pytest.mark.parametrize(("name", "save"), [("a.pth", torch.save), ("a.safetensors", save_file)])
def test_a_missing_or_truncated_file_is_named(tmp_path, name, save):
    path, backbone = tmp_path / name, build_backbone(TINY)
    with pytest.raises(UserError, match=f"no checkpoint file at .*{name}"):
        load_weights(backbone, path)
    save(state(), path)
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(UserError, match=f"{name}.*damaged"):
        load_weights(backbone, path)
