"""What the processor of a transformers model does to a pixel, found by giving it plain images."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ltssl.nets import hub
from ltssl.nets.transformers_model import library

_FILES = ("processor_config.json", "preprocessor_config.json")
_PILLOW = {2: "bilinear", 3: "bicubic"}


def processor_input(source: str) -> dict[str, Any]:
    """Return a model's `mean`, `std`, `interpolation` and `bgr`, or nothing if no processor tells them."""
    files = [path for name in _FILES if (path := hub.file_in(source, name))]
    return _measured(files[0].parent, *(path.read_bytes() for path in files)) if files else {}


@lru_cache
def _measured(folder: Path, *contents: bytes) -> dict[str, Any]:
    loader = library().AutoImageProcessor
    try:
        processor = loader.from_pretrained(folder, trust_remote_code=False)
        black, white, red = (_pixel(processor, colour) for colour in ("black", "white", "red"))
    except Exception:  # it is unknown to the library, needs code of its own, or gives no image
        return {}
    bgr = bool(np.isclose(red[2], white[2]))
    measured = {"mean": -black / (white - black), "std": 1 / (white - black)}
    found: dict[str, Any] = {"bgr": bgr, "interpolation": _PILLOW.get(getattr(processor, "resample", 0))}
    for key, channels in measured.items():
        values = (channels[::-1] if bgr else channels).round(6) + 0.0  # which has no -0
        # A stated value has all its digits. It is right unless the processor does more, as EfficientNet's.
        written = np.resize(getattr(processor, f"image_{key}", None) or 0.0, 3)
        found[key] = (written if np.allclose(written, values, atol=1e-4) else values).tolist()
    return found


def _pixel(processor: Any, colour: str) -> np.ndarray:
    image = processor(images=Image.new("RGB", (256, 256), colour), return_tensors="pt")["pixel_values"][0]
    _, height, width = image.shape
    return image[:, height // 2, width // 2].double().numpy()
