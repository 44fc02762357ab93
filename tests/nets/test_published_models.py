"""A model gives its authors' features, whichever library saved it."""

import copy
import json
import shutil
from pathlib import Path

import pytest
import timm
import tiny
import torch
from PIL import Image
from safetensors.torch import save_file

import ltssl
from ltssl.config import Overrides, load_config
from ltssl.config.shared import shared
from ltssl.config.weights import starting_from
from ltssl.errors import UserError
from ltssl.nets import build_backbone, hub
from ltssl.nets.description import describe_model, pooling_of
from ltssl.nets.model_names import model_name

pytestmark = pytest.mark.usefixtures("cli")

SHORT = {key: value for key, value in tiny.CONFIG.items() if key != "backbone"} | {"epochs": 1}
SHAPE = dict(hidden_size=16, num_hidden_layers=1, num_attention_heads=2, patch_size=8, image_size=32)
IMAGES = torch.randn(2, 3, 32, 32, generator=torch.Generator().manual_seed(0))


def configured(backbone, **options):
    return load_config(
        "simclr_folder", Overrides(options={"backbone": backbone, "augment.size": 32, **options})
    )


def check(config, expected, pooling):
    ours = build_backbone(config["backbone"]).eval()
    torch.testing.assert_close(ours(IMAGES), expected)
    assert describe_model(config["backbone"], ours)["pooling"] == pooling


def saved_by_timm(name, layers=None, classes=0, **arguments):
    arguments |= {"depth": 1, "embed_dim": 24, "num_heads": 2, "img_size": 32}
    net = timm.create_model(name, num_classes=classes, **arguments, **layers or {}).eval()
    architecture, _, tag = name.partition(".")
    about = {"architecture": architecture, "num_classes": classes, "pretrained_cfg": {"tag": tag}}
    Path("net").mkdir()
    save_file(net.state_dict(), "net/model.safetensors")
    Path("net/config.json").write_text(json.dumps(about | {"model_args": arguments}))
    return net


def test_dinov3_gives_its_class_token_and_an_earlier_record_keeps_the_mean():
    tokens = saved_by_timm("vit_small_patch16_dinov3.lvd1689m", init_values=1.0).forward_features(IMAGES)
    check(configured("net"), tokens[:, 0], "class token")
    earlier = configured("net", **{"backbone.pool": None})
    check(earlier, tokens[:, 5:].mean(1), "mean")
    assert "pool" not in shared(earlier)["backbone"]


def test_a_model_with_a_classifier_of_its_own_is_built_as_it_was_trained():
    net = saved_by_timm("vit_small_patch16_dinov3.lvd1689m", classes=7)
    check(configured("net"), net.forward_features(IMAGES)[:, 5:].mean(1), "mean")


def test_openais_clip_has_its_quick_gelu(monkeypatch):
    net = saved_by_timm("vit_base_patch16_clip_224.openai", {"act_layer": "quick_gelu"})
    check(configured("net"), net(IMAGES), "class token")
    monkeypatch.setattr(hub, "_downloaded", lambda _, name: Path("net/model.safetensors"))
    for tag, expected in ("openai", "quick_gelu"), ("openai_ft_in1k", None), ("laion2b", None):
        assert configured(f"vit_base_patch16_clip_224.{tag}")["backbone"]["activation"] == expected


@pytest.mark.parametrize("names", [("SwiGLUPacked", "silu"), ("timm.layers.SwiGLUPacked", "torch.nn.SiLU")])
def test_options_name_timms_layers(names):
    layers = {"mlp_layer": timm.layers.SwiGLUPacked, "act_layer": torch.nn.SiLU}
    net = saved_by_timm("vit_tiny_patch16_224", layers, global_pool="")
    with pytest.raises(UserError, match="backbone.options.mlp_layer"):
        build_backbone(configured("net")["backbone"])
    options = {"backbone.options": dict(zip(layers, names, strict=True))}
    check(configured("net", **options), net(IMAGES)[:, 0], "class token")


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_model_that_was_saved_for_another_size_than_its_architectures_keeps_its_positions(dynamic):
    net = saved_by_timm("vit_tiny_patch16_224", dynamic_img_size=dynamic)
    for source in "net", "net/model.safetensors":
        check(configured({"checkpoint": source} if "/" in source else source), net(IMAGES), "class token")
    larger = build_backbone(configured("net", **{"augment.size": 48})["backbone"])
    assert larger(torch.zeros(1, 3, 48, 48)).shape == (1, 24)


def test_a_layer_of_torch_is_not_timms_namesake():
    net = saved_by_timm("vit_tiny_patch16_224", {"norm_layer": torch.nn.LayerNorm})
    config = configured("net", **{"backbone.options.norm_layer": "torch.nn.LayerNorm"})
    assert build_backbone(config["backbone"]).norm.eps == net.norm.eps


def test_an_open_clip_folder_or_repository_equals_a_plain_transformer(monkeypatch):
    def quick_gelu(x):
        return x * torch.sigmoid(1.702 * x)

    torch.manual_seed(0)
    block = torch.nn.TransformerEncoderLayer(32, 4, 128, 0.0, quick_gelu, batch_first=True, norm_first=True)
    names = {
        "self_attn": "attn",
        "linear1": "mlp.c_fc",
        "linear2": "mlp.c_proj",
        "norm1": "ln_1",
        "norm2": "ln_2",
    }
    own = {
        "class_embedding": [32],
        "positional_embedding": [17, 32],
        "conv1.weight": [32, 3, 8, 8],
        "proj": [32, 4],
    }
    own |= {f"ln_{place}.{part}": [32] for place in ("pre", "post") for part in ("weight", "bias")}
    own = {key: torch.randn(shape) for key, shape in own.items()}
    for key, tensor in block.state_dict().items():
        layer, _, rest = key.partition(".")
        own[f"transformer.resblocks.0.{names[layer]}.{rest}"] = tensor
    folder = Path("models--lab--species/snapshots/abc").absolute()
    folder.mkdir(parents=True)
    save_file({f"visual.{key}": value for key, value in own.items()}, folder / "open_clip_model.safetensors")
    tower = {"image_size": 32, "layers": 1, "width": 32, "head_width": 8, "patch_size": 8}
    about = {"model_cfg": {"quick_gelu": True, "vision_cfg": tower}, "preprocess_cfg": {"mean": [0.1] * 3}}
    (folder / hub.OPEN_CLIP).write_text(json.dumps(about))

    def norm(x, place):
        return torch.nn.functional.layer_norm(x, [32], own[f"ln_{place}.weight"], own[f"ln_{place}.bias"])

    patches = torch.nn.functional.conv2d(IMAGES, own["conv1.weight"], stride=8).flatten(2).mT
    tokens = torch.cat([own["class_embedding"].expand(2, 1, -1), patches], 1) + own["positional_embedding"]
    expected = norm(block(norm(tokens, "pre")), "post")[:, 0]
    monkeypatch.setattr(hub, "_downloaded", lambda _, name: hub.file_in(str(folder), name))
    for name in str(folder), "lab/species", "hf-hub:lab/species":
        check(config := configured(name), expected, "class token")
        assert (config["augment"]["mean"], model_name(config["backbone"])) == ([0.1] * 3, "species")


def test_a_timm_model_in_transformers_wrapper_keeps_its_normalisation():
    transformers = pytest.importorskip("transformers")
    about = timm.get_pretrained_cfg("test_resnet").to_dict() | {"mean": [0.1] * 3}
    config = transformers.TimmWrapperConfig(architecture="test_resnet", num_labels=3, pretrained_cfg=about)
    (net := transformers.TimmWrapperForImageClassification(config).eval()).save_pretrained("net")
    check(config := configured("net"), net.timm_model.forward_features(IMAGES).mean((2, 3)), "mean")
    assert config["augment"]["mean"] == [0.1] * 3


def test_a_clip_that_was_fine_tuned_without_its_text_tower_loads():
    transformers = pytest.importorskip("transformers")
    config = transformers.CLIPConfig(vision_config=SHAPE, text_config=SHAPE)
    (net := transformers.CLIPForImageClassification(config).eval()).save_pretrained("net")
    transformers.CLIPImageProcessor().save_pretrained("net")
    check(configured("net"), net.vision_model(IMAGES).pooler_output, "class token")


def test_a_printed_config_does_not_give_its_models_normalisation_to_another():
    for name, mean in ("test_resnet", 0.1), ("test_convnext", 0.2):
        net = timm.create_model(name, pretrained_cfg_overlay={"mean": [mean] * 3})
        timm.models.save_for_hf(net, name, safe_serialization=True)
    printed = configured("test_resnet", **{"augment.mean": [0.3] * 3, "augment.flip": 0})
    for name, mean in ("test_resnet", 0.3), ("test_convnext", 0.2):
        augment = load_config(printed, starting_from(name, Overrides()))["augment"]
        assert (augment["mean"], augment["flip"]) == ([mean] * 3, 0)


def test_beits_own_self_supervised_file_loads():
    shape = {"depth": 1, "embed_dim": 24, "num_heads": 2, "img_size": 32}
    shared_table = {"use_shared_rel_pos_bias": True, "use_rel_pos_bias": False}
    net = timm.create_model("beit_base_patch16_224", num_classes=0, **shape, **shared_table).eval()
    tensors = {key.replace("fc_norm", "norm"): value for key, value in net.state_dict().items()}
    torch.save(
        {"model": tensors | {"lm_head.weight": torch.ones(8, 24), "mask_token": torch.ones(24)}}, "a.pth"
    )
    section = {"type": "beit_base_patch16_224", "checkpoint": "a.pth", "options": shape}
    check(configured(section), net(IMAGES), "mean")


def pooled(out):
    return out.pooler_output.flatten(1)


@pytest.mark.parametrize(
    ("family", "model", "options", "feature", "pooling"),
    [
        ("DINOv3ViT", "DINOv3ViTModel", {}, pooled, "class token"),
        ("CLIPVision", "CLIPVisionModel", {}, pooled, "class token"),
        ("SiglipVision", "SiglipVisionModel", {}, pooled, "attention"),
        ("Beit", "BeitForMaskedImageModeling", {"use_mask_token": True, "vocab_size": 8}, pooled, "mean"),
        ("Data2VecVision", "Data2VecVisionModel", {}, lambda out: out[0][:, 1:].mean(1), "mean"),
        ("DeiT", "DeiTModel", {}, lambda out: out[0][:, :2].mean(1), "class and distillation tokens"),
    ],
)
def test_a_family_of_transformers(family, model, options, feature, pooling):
    transformers = pytest.importorskip("transformers")
    getattr(transformers, model)(
        getattr(transformers, f"{family}Config")(**SHAPE, **options)
    ).save_pretrained("net")
    transformers.ViTImageProcessor().save_pretrained("net")
    theirs = transformers.AutoModel.from_pretrained("net", use_kernels=False)
    check(config := configured("net"), feature(theirs(pixel_values=IMAGES)), pooling)
    assert not any(getattr(m, "use_kernels", False) for m in build_backbone(config["backbone"]).modules())


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("SiglipImageProcessor", {}),
        ("EfficientNetImageProcessor", {"image_std": [0.47, 0.48, 0.49], "rescale_offset": True}),
        ("ViTImageProcessor", {"do_normalize": False, "do_rescale": False}),
        ("MobileViTImageProcessor", {}),
    ],
)
@pytest.mark.parametrize("nested", [False, True])
def test_pixels_reach_a_transformers_model_as_from_its_processor(kind, options, nested):
    transformers = pytest.importorskip("transformers")
    transformers.ViTModel(transformers.ViTConfig(**SHAPE)).save_pretrained("net")
    (processor := getattr(transformers, kind)(**options)).save_pretrained("net")
    if nested:
        steps = Path("net/preprocessor_config.json").rename("net/processor_config.json")
        steps.write_text(json.dumps({"image_processor": json.loads(steps.read_text())}))
    image, seen = Image.new("RGB", (300, 300), (200, 100, 30)), []
    backbone, transform = ltssl.load_backbone(ltssl.export("net", cfg_options={"augment.size": 32}))
    backbone.model.embeddings.register_forward_pre_hook(lambda _, given: seen.append(given[0]))
    backbone(transform(image)[None])
    expected = processor(images=image, return_tensors="pt").pixel_values[0, :, 99, 99].float()
    torch.testing.assert_close(seen[0][0, :, 5, 5], expected, atol=1e-3, rtol=1e-3)


def test_a_transformers_model_without_a_processor_needs_its_normalisation():
    transformers = pytest.importorskip("transformers")
    transformers.ViTModel(transformers.ViTConfig(**SHAPE)).save_pretrained("net")
    with pytest.raises(UserError, match="`augment.mean` and `augment.std`"):
        configured("net")
    config = configured("net", **{"augment.mean": [0.1] * 3, "augment.std": [0.2] * 3})
    assert config["augment"]["std"] == [0.2] * 3
    assert load_config(config, Overrides(method="byol"))["augment"]["std"] == [0.2] * 3


@pytest.mark.parametrize("family", ["Dinov2", "ViT", "ViTMSN", "IJepa", "CLIPVision", "SiglipVision", "DeiT"])
def test_a_position_embedding_that_shrinks_much_is_antialiased_as_by_timm(family):
    transformers = pytest.importorskip("transformers")
    model, shape = getattr(transformers, f"{family}Model"), getattr(transformers, f"{family}Config")
    (large := model(shape(**SHAPE | {"image_size": 128}))).save_pretrained("net")
    transformers.ViTImageProcessor().save_pretrained("net")
    weights = large.state_dict()
    (key,) = (key for key in weights if "position_embedding" in key)
    prefix, grid = weights[key].reshape(-1, 16).tensor_split([-256])
    grid = torch.nn.functional.interpolate(grid.T.reshape(1, 16, 16, 16), 4, mode="bicubic", antialias=True)
    small = model(shape(**SHAPE))
    table = torch.cat([prefix, grid.flatten(2)[0].T]).view_as(small.state_dict()[key])
    small.load_state_dict(weights | {key: table})
    ours = copy.deepcopy(build_backbone(configured("net")["backbone"])).eval()
    torch.testing.assert_close(ours.model(IMAGES, **ours._any_size)[0], small.eval()(IMAGES)[0])
    assert "antialias" not in shared(configured("net", **{"augment.size": 64}))["backbone"]


def test_a_sweep_keeps_the_pooling_that_a_cell_began_with():
    saved_by_timm("vit_small_patch16_dinov3.lvd1689m")
    suite = {"config": SHORT | {"backbone": "net", "augment": {"size": 32}}}
    (old,) = ltssl.sweep(suite, work_dir="sweep", cfg_options={"backbone.pool": None})
    assert not ltssl.sweep(suite, work_dir=shutil.copytree("sweep", "chosen"))[0].skipped
    saved = tiny.checkpoint(old.cell.path)
    del saved["given"], saved["config"]["backbone"]["pool"]  # as an earlier release stored it
    torch.save(saved, old.cell.path / "checkpoint.pth")
    (again,) = ltssl.sweep(suite, work_dir="sweep")
    assert again.skipped and again.records[0]["model"]["pooling"] == "mean"
    assert (
        ltssl.train(suite["config"], work_dir=old.cell.path, resume=True)["hashes"]
        == old.records[0]["hashes"]
    )
    assert pooling_of(ltssl.load_backbone(ltssl.export(old.cell.path))[0]) == "mean"


def test_two_files_of_one_name_are_told_apart_by_their_folders(cli):
    for folder in "early/seed0", "late/seed0":
        Path(folder).mkdir(parents=True)
        torch.save(timm.create_model("test_resnet").state_dict(), f"{folder}/last.pth")
    config = tiny.write("short.py", SHORT | {"backbone": "test_resnet"})
    files = "early/seed0/last.pth", "late/seed0/last.pth"
    table = cli("evaluate", *files, "--config", config, "--work-dir", "out").out.partition("Give these")[0]
    assert (
        "early/seed0/last" in table and "late/seed0/last" in table and len(list(Path("out").iterdir())) == 2
    )


def test_the_folders_of_weights_name_no_user():
    for path, expected in (
        (Path.home() / "a.pth", {}),
        ("/lab/runs/dino/seed0/a.pth", {"folder": "dino/seed0"}),
    ):
        assert describe_model({"checkpoint": str(path)}, torch.nn.Identity()) == expected
