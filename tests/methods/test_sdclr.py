import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from ltssl.contract import Epoch
from ltssl.errors import UserError
from ltssl.methods.sdclr import SDCLR
from ltssl.nets.backbones import cifar_resnet, small_vit
from ltssl.ops import nt_xent

START = Epoch(0, 10, None, None)


def layers(kind, *networks):
    return [module for network in networks for module in network.modules() if isinstance(module, kind)]


def weights(network):
    return torch.cat([layer.weight.detach().flatten() for layer in layers(nn.Conv2d, network)])


@pytest.mark.parametrize("pruned", [0, 0.1, 0.9])
def test_one_threshold_prunes_the_smallest_weights(make_setup, pruned):
    method = SDCLR(make_setup(), pruned=pruned)
    expected = weights(method.backbone)
    expected[np.argsort(expected.abs().numpy())[: int(pruned * len(expected))]] = 0
    method.begin_epoch(START)
    assert torch.equal(weights(method.sparse_backbone), expected)
    assert weights(method.backbone).all()


def test_a_pruned_weight_returns_at_the_next_epoch(make_setup):
    method = SDCLR(make_setup())
    method.begin_epoch(START)
    dropped = method.sparse_backbone.conv1.weight == 0
    with torch.no_grad():
        method.backbone.conv1.weight.fill_(9)
    assert dropped.any() and torch.equal(method.sparse_backbone.conv1.weight, 9.0 * ~dropped)
    method.begin_epoch(START)
    assert (method.sparse_backbone.conv1.weight == 9).all()


def test_the_branches_share_everything_but_batch_norm(make_setup):
    method = SDCLR(make_setup()).to(memory_format=torch.channels_last)
    method.load_state_dict(copy.deepcopy(method.state_dict()))
    norms = layers(nn.BatchNorm1d | nn.BatchNorm2d, method.sparse_backbone, method.sparse_projector)
    dense = {*method.backbone.parameters(), *method.projector.parameters()}
    assert set(method.parameters()) - dense == {
        parameter for norm in norms for parameter in norm.parameters()
    }


def test_each_branch_keeps_the_statistics_of_its_own_view(make_setup, batch):
    method = SDCLR(make_setup())
    method.begin_epoch(START)
    method(batch)
    for branch, view in zip((method.backbone, method.sparse_backbone), batch.views, strict=True):
        torch.testing.assert_close(branch.bn1.running_mean, 0.1 * branch.conv1(view).mean((0, 2, 3)))
    assert {int(norm.num_batches_tracked) for norm in layers(nn.BatchNorm1d | nn.BatchNorm2d, method)} == {1}


def test_one_backward_equals_three_forwards_and_two_backwards(make_setup, batch):
    method = SDCLR(make_setup(), pruned=0.5).double()
    batch.views = batch.views.double()
    dense = copy.deepcopy(nn.Sequential(method.backbone, method.projector))
    sparse, threshold = copy.deepcopy(dense), weights(dense).abs().quantile(0.5)
    for layer in layers(nn.Conv2d, sparse):
        keep = layer.weight.abs() > threshold
        layer.weight.data *= keep
        layer.weight.register_hook(lambda gradient, keep=keep: gradient * keep)
    with torch.no_grad():
        fixed = sparse(batch.views[1])
    first = dense(batch.views[0])
    nt_xent(torch.stack([first, fixed]), 0.2).mean().backward()
    nt_xent(torch.stack([first.detach(), sparse(batch.views[1])]), 0.2).mean().backward()

    method.begin_epoch(START)
    method(batch).loss.mean().backward()
    ours = nn.Sequential(method.backbone, method.projector)
    twin = nn.Sequential(method.sparse_backbone, method.sparse_projector)
    for name, parameter in ours.named_parameters():
        own, other = dense.get_parameter(name).grad, sparse.get_parameter(name).grad
        if isinstance(ours.get_submodule(name.rpartition(".")[0]), nn.Conv2d | nn.Linear):
            torch.testing.assert_close(parameter.grad, own + other, atol=1e-5, rtol=1e-4)
        else:
            found = parameter.grad, twin.get_parameter(name).grad
            torch.testing.assert_close(found, (own, other), atol=1e-5, rtol=1e-4)


def test_a_backbone_with_no_convolution_is_refused(make_setup):
    with pytest.raises(UserError, match="prunes convolutions"):
        SDCLR(replace(make_setup(), backbone=nn.Linear(3, 16)))


def test_a_vit_is_refused_unless_its_linear_layers_are_pruned_or_the_run_has_begun(make_setup):
    def setup(**changes):
        return replace(make_setup(), backbone=small_vit(16, 2, 16, 4, 2), **changes)

    with pytest.raises(UserError, match=r"prunes convolutions, and they hold 1\..*prune_linear=True"):
        SDCLR(setup())
    assert len(SDCLR(setup(resumed=True)).masks) == 1
    method = SDCLR(setup(), prune_linear=True)
    method.begin_epoch(START)
    pruned = [layer.weight.flatten() for layer in layers(nn.Conv2d | nn.Linear, method.sparse_backbone)]
    assert (torch.cat(pruned) == 0).float().mean() == pytest.approx(0.9, abs=1e-3)


def test_from_kaiming_weights_the_first_mask_keeps_a_part_of_the_widest_convolutions(make_setup):
    method = SDCLR(replace(make_setup(), dim=512, backbone=cifar_resnet(init="kaiming")))
    method.begin_epoch(START)
    widest = [mask.keep.float().mean() for mask in method.masks if mask.keep.shape[:2] == (512, 512)]
    assert widest == pytest.approx([0.052] * 3, abs=0.002)
