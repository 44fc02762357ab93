"""The input normalisation that pretrained weights were trained with, where they say so."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open
from torch import nn

from ltssl.logs import log

Normalisation = Mapping[str, Sequence[float]]


def stated_in(path: Path, content: Any) -> Normalisation | None:
    """In a checkpoint or an export of ltssl, or in the config.json that timm keeps beside its files."""

    def exported() -> Any:
        with safe_open(path, "pt") as file:
            return json.loads(file.metadata()["ltssl-backbone"])["preprocess"]

    def beside() -> Any:
        return json.loads(path.with_name("config.json").read_bytes())["pretrained_cfg"]

    for read in (lambda: content["shared_config"]["augment"], exported, beside):
        with suppress(Exception):  # most files are of none of these kinds
            return {key: [float(value) for value in read()[key]] for key in ("mean", "std")}
    return None


def check_normalisation(backbone: nn.Module, augment: Normalisation) -> None:
    """Warn if the backbone's weights expect other input than `augment` gives."""
    expected = getattr(backbone, "normalisation", None)
    if expected and not all(np.allclose(expected[key], augment[key], atol=1e-3) for key in ("mean", "std")):
        keys = " ".join(
            f"augment.{key}=[{','.join(f'{x:g}' for x in expected[key])}]" for key in ("mean", "std")
        )
        log.warning(
            f"The weights were trained on images normalised otherwise than with this config's `augment.mean` "
            f"and `augment.std`. To match them, pass --cfg-options {keys}"
        )
