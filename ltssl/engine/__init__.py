"""Training: building a learner, the step, the loop and its hooks. See docs/architecture.md.

The names in `__all__` concern stored runs. They come from `ltssl.runs`, on first use.
"""

import importlib
from typing import Any

__all__ = [
    "Busy",
    "Request",
    "RunFolder",
    "Target",
    "evaluate_target",
    "open_run",
    "open_target",
    "summary",
    "train_config",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'ltssl.engine' has no attribute {name!r}")
    return getattr(importlib.import_module("ltssl.runs.engine_names"), name)
