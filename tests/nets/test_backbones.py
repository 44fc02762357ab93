import pytest
import timm
import torch
from torch import nn

from ltssl.errors import UserError
from ltssl.nets import build_backbone, mlp, projector

TINY = {"type": "cifar_resnet", "layers": (1, 1, 1, 1), "channels": (4, 4, 8, 16)}


def shapes(network):
    return {key: value.shape for key, value in network.state_dict().items() if not key.startswith("fc.")}


def test_the_default_is_torchvisions_resnet18_with_a_small_stem():
    from torchvision.models import resnet18

    with torch.device("meta"):
        expected = shapes(resnet18()) | {"conv1.weight": (64, 3, 3, 3)}
        assert shapes(build_backbone({"type": "cifar_resnet"})) == expected


@pytest.mark.parametrize(("stride", "side"), [(1, 4), (2, 2)])
def test_only_the_stems_stride_shrinks_the_image_before_the_stages(stride, side):
    net, images = build_backbone(TINY | {"stem_stride": stride}), torch.zeros(2, 3, 32, 32)
    assert net.forward_features(images).shape == (2, 16, side, side) and net(images).shape == (2, 16)


@pytest.mark.parametrize(("config", "width"), [(TINY, 16), ({"type": "resnet50"}, 2048)])
def test_no_batch_norm_starts_at_zero(config, width):
    net = build_backbone(config)
    scales = torch.cat([module.weight for module in net.modules() if isinstance(module, nn.BatchNorm2d)])
    assert (scales == 1).all() and net.num_features == width


def test_timm_rebuilds_a_backbone_from_its_recorded_call():
    net = build_backbone(TINY)
    assert shapes(timm.create_model(**net.timm_call)) == shapes(net)


def test_any_timm_model_gives_features():
    options = {"img_size": 16, "depth": 1}
    net = build_backbone({"type": "timm", "name": "vit_tiny_patch16_224", "options": options})
    assert net(torch.zeros(2, 3, 16, 16)).shape == (2, 192)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"type": "timm", "name": "resnet_18"}, "Did you mean 'resnet18'"),
        ({"type": "timm", "name": "resnet18", "options": {"colour": 1}}, "cannot build 'resnet18'.*colour"),
        ({"type": "timm", "name": "resnet18", "options": {"output_stride": 5}}, "cannot build 'resnet18'"),
        ({"type": "cifar_resnt"}, "Did you mean 'cifar_resnet'"),
        (TINY | {"channels": (5, 8, 8, 8)}, "must be even"),
    ],
)
def test_a_mistake_is_explained(config, message):
    with pytest.raises(UserError, match=message):
        build_backbone(config)


def test_heads_have_the_papers_layers():
    simclr = [
        nn.Linear(8, 8),
        nn.BatchNorm1d(8),
        nn.ReLU(True),
        nn.Linear(8, 4, bias=False),
        nn.BatchNorm1d(4),
    ]
    assert repr(projector(8, 8, 4)) == repr(nn.Sequential(*simclr))
    assert repr(mlp(8, 8, 4, norm=False)) == repr(
        nn.Sequential(nn.Linear(8, 8), nn.ReLU(True), nn.Linear(8, 4))
    )
    assert not projector(8, 4, 4, affine=False)[-1].affine
