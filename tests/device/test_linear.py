import pytest
import timm
import tiny
import torch

from ltssl.device.cpu.linear import OneDnnLinear


@pytest.mark.parametrize(
    ("name", "options"), [("test_vit", {"img_size": 32, "qkv_bias": False}), ("test_convnext", {})]
)
def test_features_are_those_of_torchs_own_layers(name, options):
    net, images = timm.create_model(name, num_classes=0, **options).eval(), torch.randn(3, 3, 32, 32)
    with torch.no_grad(), OneDnnLinear(), torch.profiler.profile() as profile:
        found = net(images)
    assert any("_linear_pointwise" in event.name for event in profile.events())
    tiny.assert_same_features(found, net(images).detach())
