"""Each plug-in's loss and gradient against its formula, one sample at a time."""

import pytest
import torch

from ltssl.contract import Batch, Epoch, Output, Setup
from ltssl.errors import UserError
from ltssl.ops import learned_prototypes, random_prototypes
from ltssl.registry import PLUGINS, lookup

LABELS = torch.tensor([0] * 8 + [1] * 4 + [2] * 2 + [3])
PRIOR = torch.tensor([8, 4, 2, 1]) / 15
INDEX = torch.tensor([14, 0, 9, 3, 12, 8])
SETUP = Setup(dim=6, num_samples=15, epochs=10, seed=0, labels=LABELS, num_pool=0, resumed=False)
TAU = 0.3
NAMES = ["s2la", "s2la_random", "s2la_learned", "fixed_prior", "oracle", "joint", "etf_projector"]
NAMES += ["la_soft", "la_hard", "posthoc_soft", "posthoc_hard"]


def build(name, **options):
    """The plug-in, with momentum logits that put each sample firmly in the bin of its class."""
    plugin = lookup(PLUGINS, name)(SETUP, bins=4, tau=TAU, **options)
    plugin.memory.update(torch.arange(15), torch.eye(4)[LABELS], 0.9)
    plugin.begin_epoch(Epoch(1, 10, None, None))
    return plugin


def allocate(logits):
    plan = (logits.detach().double() / 0.05).exp()
    for _ in range(40):
        plan /= plan.sum(1, keepdim=True)
        plan *= PRIOR / plan.mean(0)
    return (plan / plan.sum(1, keepdim=True)).float()


def view_loss(name, h, view, row):
    other = (view + 1) % len(h)
    if name == "etf_projector":
        pool = [h[v % len(h), r] for v in range(2) for r in range(6) if (v, r) != (view, row)]
        total = sum((h[view, row] @ each / 0.2).exp() for each in pool)
        return -((h[view, row] @ h[other, row] / 0.2).exp() / total).log() / len(h)
    p, q = (h[view, row] / 0.1).softmax(0), (h[other, row] / 0.1).softmax(0)
    if name.startswith("la_"):
        p = p / PRIOR ** (TAU / 0.1)
    elif name.startswith("posthoc_"):
        q = q * PRIOR ** (TAU / 0.1)
    elif name == "oracle":
        q = torch.eye(4)[LABELS[INDEX[row]]]
    elif name != "joint":
        q = allocate(h[other])[row]
    if name.endswith("_hard"):
        q = torch.eye(4)[q.argmax()]
    if name != "joint":
        q = q.detach()
    return -(q / q.sum() * (p / p.sum()).log()).sum()


@pytest.mark.parametrize("name", NAMES)
def test_the_loss_and_its_gradient_equal_a_loop_with_two_views_and_with_one(name):
    plugin = build(name)
    for views in (2, 1):
        z = torch.randn(views, 6, 6, generator=torch.Generator().manual_seed(1), requires_grad=True)
        h = z @ plugin.prototypes
        h = h / h.norm(dim=-1, keepdim=True)
        expected = torch.stack([sum(view_loss(name, h, v, row) for v in range(views)) for row in range(6)])
        found = plugin(Batch(torch.empty(0), INDEX), Output(torch.zeros(6), z))
        torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)
        gradients = [torch.autograd.grad(loss.sum(), z) for loss in (found, expected)]
        torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("name", "make"), [("s2la_random", random_prototypes), ("s2la_learned", learned_prototypes)]
)
def test_classifier_ablations_use_their_classifier(name, make):
    assert torch.equal(build(name).prototypes, make(6, 4, torch.Generator().manual_seed(0)))


@pytest.mark.parametrize("T", [-1, 0, 0.5, 2])
def test_the_fixed_prior_is_a_power_of_the_class_counts(T):
    torch.testing.assert_close(build("fixed_prior", T=T).adjusted_prior, PRIOR**T / (PRIOR**T).sum())


@pytest.mark.parametrize("name", ["oracle", "fixed_prior"])
def test_labelled_ablations_have_one_bin_per_class(name):
    assert lookup(PLUGINS, name)(SETUP).bins == 4
    with pytest.raises(UserError, match="each of the 4 classes"):
        lookup(PLUGINS, name)(SETUP, bins=5)


def test_only_the_labelled_ablations_ask_for_labels():
    assert {name for name in NAMES if lookup(PLUGINS, name).uses_labels} == {"oracle", "fixed_prior"}
