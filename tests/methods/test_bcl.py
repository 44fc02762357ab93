import pytest
import torch
from torch import nn

from ltssl.contract import Epoch, Output
from ltssl.methods.bcl import BCL
from ltssl.methods.bcl_d import BCLD
from ltssl.methods.sdclr import SDCLR

IMAGES = torch.randint(256, (3, 3, 16, 16), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))


class Spy(nn.Module):
    def forward(self, x, probability, magnitude):
        self.probability, self.magnitude = probability, magnitude
        return x


def see(method, index, losses):
    method.update(torch.tensor(index), Output(torch.tensor(losses), torch.empty(0)))


def test_the_average_starts_at_the_first_loss_and_gives_the_score(make_setup):
    method = BCL(make_setup(num_samples=4))
    see(method, [2, 0], [4.0, 1.0])
    see(method, [0, 1], [11.0, 0.7])
    torch.testing.assert_close(method.losses.value, torch.tensor([1.3, 0.7, 4.0, 0.0]))
    assert not method.score.any()
    method.begin_epoch(Epoch(1, 10, None, None))
    # The mean is 2 and the largest distance from it is 2. The unseen sample sits in the middle.
    torch.testing.assert_close(method.score, torch.tensor([0.325, 0.175, 1.0, 0.5]))


def test_equal_losses_score_one_half(make_setup):
    method = BCL(make_setup(num_samples=2))
    see(method, [0, 1], [3.0, 3.0])
    method.begin_epoch(Epoch(1, 10, None, None))
    assert method.score.tolist() == [0.5, 0.5]


def test_the_first_epoch_has_only_the_common_augmentation(make_setup):
    method = BCL(make_setup())
    method.begin_epoch(Epoch(0, 10, None, None))
    assert not method.score.any()
    torch.manual_seed(3)
    expected = method.augment(IMAGES)
    torch.manual_seed(3)
    torch.testing.assert_close(method.views(IMAGES, torch.arange(3)), expected)


def test_each_view_gets_its_samples_probability_and_magnitude(make_setup):
    method = BCL(make_setup(num_samples=3))
    method.boost = Spy()
    method.score.copy_(torch.tensor([0.0, 0.25, 1.0]))
    method.views(IMAGES, torch.tensor([2, 0, 1]))
    score = torch.tensor([1.0, 0.0, 0.25] * 2)
    assert torch.equal(method.boost.probability, score)
    torch.testing.assert_close(method.boost.magnitude, (10 + 20 * score[:, None]) / 30)


@pytest.mark.parametrize(
    ("kind", "options", "low", "high"),
    [
        (BCLD, {}, 5 / 30, (5 + 25 * 0.6) / 30),
        (BCL, {"operations": 2, "min_magnitude": 0, "random_magnitude": True}, 0, 0.6),
    ],
)
def test_random_magnitudes_are_uniform_and_drawn_per_operation(make_setup, kind, options, low, high):
    method = kind(make_setup(), **options)
    assert method.boost.count == 2
    method.boost = Spy()
    method.score.fill_(0.6)
    method.views(IMAGES.repeat(100, 1, 1, 1), torch.zeros(300, dtype=torch.long))
    magnitude = method.boost.magnitude
    assert magnitude.shape == (600, 2) and torch.corrcoef(magnitude.T)[0, 1].abs() < 0.15
    quartiles = magnitude.quantile(torch.linspace(0, 1, 5))
    torch.testing.assert_close(quartiles, torch.linspace(low, high, 5), atol=0.03, rtol=0)


def test_bcl_d_has_sdclrs_loss_and_bcls_score(make_setup, batch):
    method, plain = BCLD(make_setup(), pruned=0.5), SDCLR(make_setup(), pruned=0.5)
    see(method, [0, 1], [1.0, 3.0])
    for each in (method, plain):
        each.begin_epoch(Epoch(1, 10, None, None))
    assert torch.equal(method(batch).loss, plain(batch).loss)
    assert method.score[:2].tolist() == [0, 1]
