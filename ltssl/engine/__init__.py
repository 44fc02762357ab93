"""Training a config and evaluating the result. See docs/architecture.md."""

from ltssl.engine.evaluating import evaluate_target
from ltssl.engine.folder import Busy, RunFolder
from ltssl.engine.request import Request
from ltssl.engine.summary import summary
from ltssl.engine.targets import Target, open_run, open_target
from ltssl.engine.training import train_config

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
