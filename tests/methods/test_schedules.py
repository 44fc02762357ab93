import math

import pytest
import torch

from ltssl.methods.simclr import SimCLR
from ltssl.methods.temperature import scheduled_temperature
from ltssl.schedules import Schedule, derive_seed, epoch_at


def rates(schedule, peak, epochs):
    return [schedule.rate(peak, epoch, epochs) for epoch in range(epochs)]


def torch_rates(kind, peak, epochs, *arguments):
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=peak)
    scheduler, found = kind(optimizer, *arguments), []
    for _ in range(epochs):
        found += scheduler.get_last_lr()
        optimizer.step()
        scheduler.step()
    return found


def annealed(start, end, epochs):
    return torch_rates(torch.optim.lr_scheduler.CosineAnnealingLR, start, epochs, epochs, end)


def test_warm_up_then_cosine():
    expected = [0.05 * n for n in range(1, 11)] + annealed(0.5, 1e-6, 990)
    assert rates(Schedule(warmup=0.01), 0.5, 1000) == pytest.approx(expected)


def test_two_cosines_meet_at_the_knee():
    expected = annealed(0.5, 0.3, 490) + annealed(0.3, 1e-6, 500)
    assert rates(Schedule(warmup=0.01, knee=0.5), 0.5, 1000)[10:] == pytest.approx(expected)


def test_milestones_equal_multi_step():
    expected = torch_rates(torch.optim.lr_scheduler.MultiStepLR, 0.03, 400, [240, 320])
    assert rates(Schedule(milestones=(0.6, 0.8)), 0.03, 400) == pytest.approx(expected)


@pytest.mark.parametrize("epochs", [1, 2, 3, 7])
def test_short_runs_have_a_usable_rate_in_every_epoch(epochs):
    for warmup in (0, 0.01, 1):
        for knee in (None, 0, 0.5, 1):
            assert all(1e-3 < rate <= 0.5 for rate in rates(Schedule(warmup, knee=knee), 0.5, epochs))


def test_a_phase_starts_within_even_the_shortest_run():
    assert [epoch_at(0.8, epochs) for epochs in (1, 2, 500)] == [0, 1, 400]
    assert epoch_at(1, 10) == 10


def test_derived_seeds_differ():
    parts = [(0,), (0, 0), (0, 1), (1, 0), (0, 0, 0)]
    assert len({derive_seed(*part) for part in parts + parts}) == len(parts)


def test_the_cosine_temperature_has_its_closed_form():
    temperature = scheduled_temperature({}, 2000)
    for epoch in (0, 37, 100, 200, 400, 1880):
        temperature.advance(epoch)
        assert float(temperature.value) == pytest.approx(
            0.1 + 0.45 * (1 + math.cos(2 * math.pi * epoch / 400))
        )


def test_the_loss_follows_the_temperature(make_setup, batch):
    method = SimCLR(make_setup(), temperature={"low": 0.3, "period": 1})
    method.temperature.advance(5)
    torch.testing.assert_close(method(batch).loss, SimCLR(make_setup(), temperature=0.3)(batch).loss)
