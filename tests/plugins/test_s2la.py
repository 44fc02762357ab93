import math

import pytest
import torch

from ltssl.contract import Batch, Epoch, Output, Setup
from ltssl.errors import UserError
from ltssl.plugins.s2la import S2LA


def setup(dim=8, num_samples=60, epochs=1000, seed=0):
    return Setup(dim, num_samples, epochs, seed, None, 0, False)


def draw(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


def output(z):
    return Output(torch.zeros(z.shape[1]), z)


def geometric(plugin, z):
    logits = z @ plugin.prototypes
    return logits / logits.norm(dim=-1, keepdim=True)


def skewed(**options):
    """A plug-in that has seen 50 of its 60 samples, and nothing in its last bin."""
    plugin = S2LA(setup(), bins=5, **options)
    plugin.memory.update(torch.arange(50), 0.1 * draw(50, 5) + torch.tensor([0.1, 0.05, 0, 0, -0.2]), 0.9)
    plugin.begin_epoch(Epoch(1, 1000, None, None))
    return plugin


def test_momentum_logits_follow_the_first_view_and_slow_down_at_the_start():
    plugin, index, z = S2LA(setup(), bins=5), torch.tensor([7, 2]), draw(3, 2, 2, 8)
    for epoch, views in zip((0, 499, 500), z, strict=True):
        plugin.momentum.advance(epoch)
        plugin.update(index, output(views))
    first, second, third = geometric(plugin, z[:, 0])
    expected = 0.999 * (0.9 * first + 0.1 * second) + 0.001 * third
    torch.testing.assert_close(plugin.memory.value[index], expected)
    labels = plugin.assignments()
    assert (
        torch.equal(labels[index], geometric(plugin, z[-1]).mean(0).argmax(1)) and (labels == -1).sum() == 58
    )


@pytest.mark.parametrize("smoothing", [0, 100])
@pytest.mark.parametrize("tau", [-0.1, 0, 0.05, 5])
def test_both_priors_equal_a_loop(tau, smoothing):
    plugin = skewed(tau=tau, smoothing=smoothing)

    def histogram(offsets):
        counts = [smoothing] * 5
        for row in plugin.memory.value[:50].tolist():
            counts[max(range(5), key=lambda k: row[k] + offsets[k])] += 1
        return [count / sum(counts) for count in counts]

    prior = histogram([0] * 5)
    assert plugin.prior.tolist() == pytest.approx(prior) and (smoothing or prior[-1] == 0)
    adjusted = histogram([tau * math.log(p or 1 / 50) for p in prior])
    assert plugin.adjusted_prior.tolist() == pytest.approx(adjusted)


def test_tau_sharpens_the_prior_and_a_negative_tau_flattens_it():
    flat, plain, sharp = (skewed(tau=tau).adjusted_prior[0] for tau in (-0.03, 0, 0.05))
    assert flat < plain < sharp


def test_the_priors_are_uniform_before_any_sample_is_seen():
    plugin = S2LA(setup(), bins=4)
    plugin.begin_epoch(Epoch(0, 1000, None, None))
    assert plugin.prior.tolist() == plugin.adjusted_prior.tolist() == [0.25] * 4


def test_the_report_counts_only_bins_in_use():
    plugin = S2LA(setup(), bins=3, tau=1)
    plugin.memory.update(torch.arange(4), torch.eye(3)[[0, 0, 0, 1]], 0.9)
    plugin.begin_epoch(Epoch(1, 1000, None, None))
    assert plugin.report() == {
        "bins": 1,
        "prior_imbalance": 3,
        "adjusted_imbalance": 1,
        "prior": [0.75, 0.25, 0],
        "adjusted_prior": [1, 0, 0],
    }


@pytest.mark.parametrize(
    ("options", "epochs", "expected"),
    [
        ({}, 1000, {0: 0, 499: 0, 500: 0.1, 504: 0.5, 509: 1, 999: 1}),
        ({"start": 0.8, "ramp": 0.06, "weight": 3}, 500, {399: 0, 400: 0.1, 429: 3}),
        ({}, 6, {2: 0, 3: 1}),
    ],
)
def test_the_weight_ramps_up_from_the_start(options, epochs, expected):
    weight = S2LA(setup(epochs=epochs), bins=4, **options).weight
    for epoch, value in expected.items():
        weight.advance(epoch)
        assert float(weight.value) == pytest.approx(value)


def test_the_classifier_is_seeded_frozen_and_leaves_the_global_generator_alone():
    state = torch.get_rng_state()
    first, again, other = (S2LA(setup(seed=seed), bins=8) for seed in (0, 0, 1))
    assert torch.equal(torch.get_rng_state(), state) and not list(first.parameters())
    assert torch.equal(first.prototypes, again.prototypes)
    assert not torch.equal(first.prototypes, other.prototypes)
    torch.testing.assert_close(first.prototypes.T @ first.prototypes, (8 * torch.eye(8) - 1) / 7)


def test_more_bins_than_dimensions_are_learned_unless_an_etf_is_demanded():
    columns = S2LA(setup(dim=3), bins=6).prototypes
    assert (columns.T @ columns).fill_diagonal_(-1).max() < 0.01  # an octahedron
    with pytest.raises(UserError, match="classifier='learned'"):
        S2LA(setup(dim=3), bins=6, classifier="etf")


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("zeros", [1, 6])
def test_zero_embeddings_in_half_precision_give_the_fp32_loss(dtype, zeros):
    plugin, batch, z = skewed(), Batch(torch.empty(0), torch.arange(6)), draw(2, 6, 8).to(dtype)
    z[:, :zeros] = 0
    with torch.autocast("cpu", dtype):
        loss = plugin(batch, output(z.requires_grad_()))
    loss.mean().backward()
    torch.testing.assert_close(loss, plugin(batch, output(z.float())), atol=0, rtol=0)
    plugin.update(batch.index, output(z.detach()))
    assert loss.isfinite().all() and z.grad.isfinite().all() and plugin.memory.value.isfinite().all()


@pytest.mark.parametrize(("noise", "moved"), [(2.0, 0.002), (0.25, 0.05)])
def test_the_default_iterations_give_nearly_the_papers_allocation(noise, moved):
    """On long-tailed clusters around the prototypes: the tighter they are, the slower Sinkhorn converges."""
    plugins = [S2LA(setup(128, 4096), **options) for options in ({}, {"iterations": 300})]
    shares = 0.01 ** torch.linspace(0, 1, 100)
    classes = shares.multinomial(4096, replacement=True, generator=torch.Generator().manual_seed(0))
    z = plugins[0].prototypes.T[classes] + noise * draw(2, 4096, 128, seed=2) / 128**0.5
    for plugin in plugins:
        plugin.update(torch.arange(4096), output(z))
        plugin.begin_epoch(Epoch(1, 1000, None, None))
    short, long = (plugin.targets(plugin.logits(z[:, :512]), torch.arange(512)) for plugin in plugins)
    assert (short - long).abs().sum(-1).mean() / 2 < moved
    assert (short.argmax(-1) == long.argmax(-1)).float().mean() > 0.99
