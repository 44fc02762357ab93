"""Models by their names on the Hub, and in the folders that timm and transformers save."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import httpx
import huggingface_hub
import pytest
import timm
import tiny
import torch
from huggingface_hub import errors
from safetensors.torch import load_file, save_file
from sklearn.datasets import load_sample_image

import ltssl
from ltssl.config import Overrides
from ltssl.data.loading import load_splits
from ltssl.errors import UserError
from ltssl.formats.scrub import file_digest
from ltssl.nets import hub
from ltssl.runs import load_any
from ltssl.runs.features import embedder_of

SHORT = {key: value for key, value in tiny.CONFIG.items() if key != "backbone"} | {"epochs": 1}


def opened(name, size=32):
    run, backbone = load_any(name, None, Overrides("images", options={"augment.size": size}))
    return run.config, backbone.eval()


@pytest.fixture
def timm_folder(cli):
    theirs = timm.create_model("test_resnet").eval()
    about = theirs.pretrained_cfg | {"mean": [0.25] * 3, "interpolation": "bilinear"}
    Path("net").mkdir()
    save_file(theirs.state_dict(), "net/model.safetensors")
    Path("net/config.json").write_text(json.dumps({"architecture": "test_resnet", "pretrained_cfg": about}))
    theirs.reset_classifier(0)
    return theirs


@pytest.fixture
def served(monkeypatch):
    """Lets a function stand for the Hub."""

    def serve(download):
        monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
        monkeypatch.setattr("timm.models._hub.hf_hub_download", download)

    hub._downloaded.cache_clear()
    yield serve
    hub._downloaded.cache_clear()


@pytest.mark.parametrize("name", ["net", "someone/net", "hf-hub:someone/net"])
def test_a_timm_model_brings_its_weights_and_input(timm_folder, served, name):
    served(lambda repo_id, filename, **_: str(Path("net", filename).absolute()))
    config, ours = opened(name)
    images = torch.randn(2, 3, 32, 32)
    torch.testing.assert_close(ours(images), timm_folder(images))
    assert (config["augment"]["mean"], config["augment"]["interpolation"]) == ([0.25] * 3, "bilinear")
    record = ltssl.evaluate(name, config=SHORT)
    assert file_digest(Path("net/model.safetensors")) in record["config"]["backbone"].values()
    assert record["config"]["name"].startswith("net_")


def test_several_models_give_one_table_and_a_wrong_name_stops_before_any_work(timm_folder, cli):
    shutil.copytree("net", "twin")
    save_file(timm.create_model("test_resnet").state_dict(), "twin/model.safetensors")
    flags = "--config", tiny.write("short.py", SHORT), "--work-dir", "out"
    assert "missing" in cli("evaluate", "net", "missing.pth", *flags, status=1).err
    assert not Path("out").exists()
    out = cli("evaluate", "net", "twin", "untrained", *flags).out
    assert out.count("###") == 1 and all(f"| {name}" in out for name in ("net", "twin", "Untrained"))
    assert len(list(Path("out").iterdir())) == 3


def test_bf16_features_are_close_and_kept_apart_from_fp32s(timm_folder):
    exact, halved = (
        ltssl.evaluate("net", config=SHORT, protocol="logistic", cfg_options=options)
        for options in ({}, {"evaluation.logistic.precision": "bf16"})
    )
    assert exact["hashes"]["protocol"] != halved["hashes"]["protocol"]
    run, backbone = load_any("net", SHORT)
    splits = load_splits(run.config["data"])
    embed = embedder_of(run, backbone, splits)
    first, second = embed(backbone, splits.test), replace(embed, bf16=True)(backbone, splits.test)
    assert not first.equal(second) and torch.cosine_similarity(first, second).min() > 0.999


def test_other_weights_under_the_same_name_are_refused(timm_folder, served):
    served(lambda repo_id, filename, **_: str(Path("net", filename).absolute()))
    with pytest.raises(UserError, match="not those of `backbone.digest`"):
        ltssl.evaluate("someone/net", config=SHORT, cfg_options={"backbone.digest": "sha256:00"})


def _refusal(kind):
    return kind("403", response=httpx.Response(403, request=httpx.Request("GET", "http://hub.invalid")))


@pytest.mark.parametrize(
    ("error", "words"),
    [
        (errors.LocalEntryNotFoundError("no connection"), "offline"),
        (_refusal(errors.GatedRepoError), "gated model"),
        (_refusal(errors.RepositoryNotFoundError), "Check the name"),
    ],
)
def test_a_model_that_cannot_be_had_says_why(cli, served, error, words):
    def download(*_, **__):
        raise error

    served(download)
    assert words in cli("evaluate", "someone/net", "--data-root", "images", status=1).err


@pytest.fixture
def transformers_folder(cli):
    transformers = pytest.importorskip("transformers")
    shape = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "patch_size": 8}
    theirs = transformers.Dinov2Model(transformers.Dinov2Config(**shape, image_size=64)).eval()
    theirs.save_pretrained("net")
    Path("net/preprocessor_config.json").write_text(json.dumps({"image_mean": [0.3] * 3, "resample": 2}))
    return theirs


def test_a_transformers_model_is_evaluated_trained_and_exported(transformers_folder):
    config, ours = opened("net")
    images = torch.randn(2, 3, 32, 32)
    torch.testing.assert_close(ours(images), transformers_folder(images).pooler_output)
    assert (config["augment"]["mean"], config["augment"]["interpolation"]) == ([0.3] * 3, "bilinear")
    ltssl.train(SHORT, work_dir="run", pretrained="net", cfg_options={"adapt.blocks": 1})
    before, after = ours.state_dict(), ltssl.load_backbone(ltssl.export("run"))[0].state_dict()
    moved = {".".join(key.split(".")[1:4]) for key in before if not torch.equal(before[key], after[key])}
    assert moved == {"encoder.layer.1", "layernorm.weight", "layernorm.bias"}


def test_a_models_own_code_is_never_run(transformers_folder):
    Path("net/own.py").write_text("open('ran', 'w')\n")
    config = json.loads(Path("net/config.json").read_text())
    config["auto_map"] = {"AutoModel": "own.Model", "AutoConfig": "own.Config"}
    Path("net/config.json").write_text(json.dumps(config))
    opened("net")
    Path("net/config.json").write_text(json.dumps(config | {"model_type": "theirs"}))
    with pytest.raises(UserError, match="never runs code"):
        opened("net")
    assert not Path("ran").exists()


def test_a_transformers_model_is_loaded_whole_or_refused(transformers_folder):
    weights = load_file("net/model.safetensors")
    save_file({key: value.clone() for key, value in weights.items() if key != "layernorm.bias"}, "net/other")
    Path("net/other").replace("net/model.safetensors")
    with pytest.raises(UserError, match="layernorm.bias"):
        opened("net")


@pytest.mark.slow
@pytest.mark.parametrize(("size", "least"), [(56, 0.9999), (224, 0.995)])
def test_dinov2_is_the_same_under_both_of_its_names(cli, size, least):
    pytest.importorskip("transformers")
    try:
        ours, theirs = (
            opened(name, size) for name in ("vit_small_patch14_dinov2.lvd142m", "facebook/dinov2-small")
        )
    except UserError as error:
        if "Hugging Face Hub" not in str(error):
            raise
        pytest.skip("The Hugging Face Hub cannot be reached.")
    assert ours[0]["augment"] == theirs[0]["augment"]
    photo = torch.tensor(load_sample_image("flower.jpg")).permute(2, 0, 1)[None] / 255
    images = torch.nn.functional.interpolate(photo * 4 - 2, size, mode="bicubic")
    with torch.no_grad():
        assert torch.cosine_similarity(ours[1](images), theirs[1](images)).min() > least
