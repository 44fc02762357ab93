"""A run on disk: training it, opening it, evaluating it, and where its records go."""

from ltssl.runs.backbones import load_any, load_run
from ltssl.runs.evaluating import evaluate_run
from ltssl.runs.evaluation_request import Request
from ltssl.runs.lock import Busy
from ltssl.runs.report import summary, verdict
from ltssl.runs.run import Run
from ltssl.runs.run_folder import RunFolder
from ltssl.runs.training import train_config

__all__ = [
    "Busy",
    "Request",
    "Run",
    "RunFolder",
    "evaluate_run",
    "load_any",
    "load_run",
    "summary",
    "train_config",
    "verdict",
]
