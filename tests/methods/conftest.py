import pytest
import torch

from ltssl.augment import Augment
from ltssl.contract import Batch, MethodSetup
from ltssl.device.cpu.onednn_workaround import guard_narrow
from ltssl.nets.backbones import cifar_resnet


@pytest.fixture
def make_setup():
    """Each call reseeds, so that two methods built alike start alike."""

    def make(num_samples=24, epochs=10):
        torch.manual_seed(0)
        backbone = cifar_resnet((1, 1, 1, 1), (4, 4, 8, 16))
        guard_narrow(backbone)
        labels = torch.arange(num_samples) % 3
        return MethodSetup(16, num_samples, epochs, 0, labels, 0, False, backbone, Augment(size=16))

    return make


@pytest.fixture
def batch():
    views = torch.randn(2, 8, 3, 16, 16, generator=torch.Generator().manual_seed(1))
    return Batch(views, torch.tensor([5, 0, 23, 7, 12, 3, 19, 10]))
