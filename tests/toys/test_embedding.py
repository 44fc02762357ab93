from dataclasses import replace

import pytest
import torch

from ltssl.plugins.s2la import S2LA
from ltssl.toys import embedding

SHORT = embedding.Setting(epochs=6, test=50)


def points():
    return embedding.sample(SHORT.counts, SHORT.spread, 0)[0]


def test_measures_of_classes_at_known_angles():
    centres, widths = torch.tensor([180.0, 55, 305, 335]), torch.tensor([100.0, 20, 20, 10])
    angles = (centres[:, None] + widths[:, None] * torch.linspace(-0.5, 0.5, 200)).deg2rad().flatten()
    z = 3 * torch.stack([angles.cos(), angles.sin()], 1)
    scores = embedding.measure(z, torch.arange(4).repeat_interleave(200))
    # The labels hold 2 bits and the bins, of shares 1/8, 1/8, 1/4 and 1/2, hold 1.75. They share 1.5.
    assert list(scores.values()) == pytest.approx([90, 9, 30, 100, 100 * 1.5 / 1.875], abs=0.01)


def test_the_real_plugin_trains_the_second_half_on_the_papers_four_directions(monkeypatch):
    calls, forward = [], S2LA.forward

    def spy(plugin, batch, out):
        calls.append((plugin.prototypes.clone(), plugin.adjusted_prior.clone()))
        return forward(plugin, batch, out)

    monkeypatch.setattr(S2LA, "forward", spy)
    x = points()
    plain = embedding.train(x, 0.0, 0, SHORT)
    assert not calls
    adjusted = embedding.train(x, 1.0, 0, SHORT)
    assert len(calls) == 3 * (len(x) // SHORT.batch_size)
    prototypes, prior = calls[0]
    torch.testing.assert_close(prototypes * 2**0.5, torch.tensor([[1.0, -1, -1, 1], [1, 1, -1, -1]]))
    assert prior.max() > 0.3
    assert not torch.allclose(plain(x), adjusted(x), atol=1e-3)


def test_both_models_share_their_draws_and_leave_the_global_generator_alone():
    x, state = points(), torch.get_rng_state()
    plain, barely = embedding.train(x, 0.0, 1, SHORT), embedding.train(x, 1e-12, 1, SHORT)
    torch.testing.assert_close(plain(x), barely(x))
    assert not torch.allclose(plain(x), embedding.train(x, 0.0, 2, SHORT)(x), atol=1e-2)
    assert torch.equal(torch.get_rng_state(), state)


def test_simclr_gives_the_largest_class_the_wider_arc():
    network = embedding.train(points(), 0.0, 0, replace(SHORT, epochs=100))
    x, labels = embedding.sample([200] * 4, SHORT.spread, 1)
    largest, smallest, *_ = embedding.measure(network(x), labels).values()
    assert largest > 1.5 * smallest


def test_embedding_study_writes_both_figures_and_a_column_for_each_seed(tmp_path):
    lines = embedding.study(tmp_path, [4, 7], SHORT).splitlines()
    assert " ".join(lines[1].split()) == "Measure Model seed 4 seed 7 mean std"
    assert len(lines) == 12 and "nan" not in "".join(lines)
    assert (tmp_path / "toy-embedding.png").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "toy-embedding.pdf").read_bytes().startswith(b"%PDF")
