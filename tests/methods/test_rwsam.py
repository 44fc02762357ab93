import copy

import pytest
import torch

from ltssl.contract import Epoch
from ltssl.methods.bcl import BCL
from ltssl.methods.moco import MoCo
from ltssl.methods.rwsam import RwSAM
from ltssl.methods.sdclr import SDCLR
from ltssl.methods.simclr import SimCLR
from ltssl.ops import kde_weights

FEATURES = torch.randn(24, 3, generator=torch.Generator().manual_seed(0))


class Objective:
    def __init__(self, model, batch):
        self.model, self.batch, self.index, self.outputs = model, batch, batch.index, []

    def __call__(self):
        self.outputs.append(self.model(self.batch))
        return self.outputs[-1].loss


def wrap(setup, kind=SimCLR, **options):
    return RwSAM(setup, kind(setup), **options)


def step(method, batch, epoch=5):
    """One step with no optimizer. Gives the number of forward passes."""
    objective = Objective(method, batch)
    with torch.no_grad():
        method.begin_epoch(Epoch(epoch, 10, lambda network: FEATURES, None))
    method.gradients(objective)
    with torch.no_grad():
        method.update(batch.index, objective.outputs[0])
    return len(objective.outputs)


def gradients(method):
    return {name: parameter.grad for name, parameter in method.named_parameters() if parameter.requires_grad}


@pytest.mark.parametrize("weighting", ["kde", "uniform"])
@pytest.mark.parametrize(("adaptive", "rho"), [(True, 2.0), (False, 0.05)])
def test_the_gradient_equals_two_passes_on_a_copy(make_setup, batch, adaptive, rho, weighting):
    method = wrap(make_setup(), rho=rho, adaptive=adaptive, weighting=weighting).double()
    reference, batch.views = copy.deepcopy(method.base), batch.views.double()
    weights = kde_weights(FEATURES, 1.2)[batch.index] if weighting == "kde" else 1
    theta = list(reference.parameters())
    slopes = torch.autograd.grad((weights * reference(batch).loss).mean(), theta)
    scales = [p.detach().abs() if adaptive else 1 for p in theta]
    norm = sum((scale * slope).square().sum() for scale, slope in zip(scales, slopes, strict=True)).sqrt()
    for parameter, scale, slope in zip(theta, scales, slopes, strict=True):
        parameter.data += rho * scale**2 * slope / norm
    reference(batch).loss.mean().backward()

    assert step(method, batch) == 2
    torch.testing.assert_close(gradients(method.base), gradients(reference), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("kind", [SimCLR, SDCLR, MoCo])
def test_rho_zero_equals_the_base_method(make_setup, batch, kind):
    method, plain = wrap(make_setup(), kind, rho=0), kind(make_setup())
    assert (step(method, batch), step(plain, batch)) == (2, 1)
    torch.testing.assert_close(gradients(method.base), gradients(plain), atol=0, rtol=0)


@pytest.mark.parametrize("kind", [BCL, SDCLR, MoCo])
def test_weights_are_restored_and_all_state_advances_once(make_setup, batch, kind):
    method, plain = wrap(make_setup(), kind), kind(make_setup())
    assert (step(method, batch), step(plain, batch)) == (2, 1)
    torch.testing.assert_close(method.base.state_dict(), plain.state_dict(), atol=0, rtol=0)
    assert method.backbone.bn1.num_batches_tracked == 1


def test_the_first_stage_is_plain_and_sets_the_weights_once(make_setup, batch):
    method = wrap(make_setup(), alpha=0.5)
    assert step(method, batch, epoch=4) == 1 and (method.weights == 1).all()
    phase = method.phase
    step(method, batch, epoch=5)
    assert method.phase != phase

    resumed = wrap(make_setup())
    resumed.load_state_dict(method.state_dict())
    assert step(resumed, batch, epoch=6) == 2
    assert torch.equal(resumed.weights, kde_weights(FEATURES, 0.5))


def test_a_checkpoint_is_the_first_stage_but_not_the_initialisation(make_setup, tmp_path):
    stored = make_setup().backbone.state_dict()
    stored["conv1.weight"].fill_(3)
    torch.save(stored, tmp_path / "first.pth")
    method, seen = wrap(make_setup(), checkpoint=str(tmp_path / "first.pth")), []
    method.begin_epoch(Epoch(0, 10, lambda network: seen.append(network) or FEATURES, None))
    assert method.started and (seen[0].conv1.weight == 3).all()
    torch.testing.assert_close(
        method.state_dict() | {"weights": torch.ones(24)}, wrap(make_setup()).state_dict()
    )
