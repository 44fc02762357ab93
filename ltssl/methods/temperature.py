"""The temperature of a contrastive method: constant, or the cosine schedule of Kukleva et al. (2023)."""

from pydantic import BaseModel, ConfigDict

from ltssl.arguments import Positive
from ltssl.contract import Scheduled
from ltssl.schedules import cosine


class CosineTemperature(BaseModel):
    """From `high` down to `low` and back in each `period`, a fraction of the run."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)
    low: Positive = 0.1
    high: Positive = 1.0
    period: Positive = 0.2


Temperature = Positive | CosineTemperature


def scheduled_temperature(temperature: Temperature, epochs: int) -> Scheduled:
    """A module whose `value` is this epoch's temperature."""
    if isinstance(temperature, int | float):
        return Scheduled(lambda epoch: temperature)
    wave = CosineTemperature.model_validate(temperature)
    return Scheduled(lambda epoch: cosine(wave.high, wave.low, 2 * epoch / (wave.period * max(epochs, 1))))
