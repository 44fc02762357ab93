"""A benchmark suite for self-supervised learning on long-tailed images. See docs/reference/api.md.

Each name is imported on first use, so that tables and plots never load torch.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ltssl.api import evaluate, features, sweep, train
    from ltssl.arguments import Added
    from ltssl.augment import ViewGroup
    from ltssl.checks import check
    from ltssl.contract import (
        Batch,
        Epoch,
        Method,
        MethodSetup,
        Output,
        Plugin,
        SampleState,
        Scheduled,
        Setup,
        encode,
    )
    from ltssl.errors import UserError
    from ltssl.evaluation import Protocol
    from ltssl.exporting import export, load_backbone, load_classifier
    from ltssl.formats.metrics import Metric
    from ltssl.leaderboard.by_class import report
    from ltssl.nets import Teacher
    from ltssl.optim import ParameterGroup
    from ltssl.predicting import predict
    from ltssl.registry import BACKBONES, DATASETS, EVALUATORS, METHODS, PLUGINS, RULES
    from ltssl.results import load_results
    from ltssl.selection import Pool, select

__all__ = [
    "BACKBONES",
    "DATASETS",
    "EVALUATORS",
    "METHODS",
    "PLUGINS",
    "RULES",
    "Added",
    "Batch",
    "Epoch",
    "Method",
    "MethodSetup",
    "Metric",
    "Output",
    "ParameterGroup",
    "Plugin",
    "Pool",
    "Protocol",
    "SampleState",
    "Scheduled",
    "Setup",
    "Teacher",
    "UserError",
    "ViewGroup",
    "check",
    "encode",
    "evaluate",
    "export",
    "features",
    "load_backbone",
    "load_classifier",
    "load_results",
    "predict",
    "report",
    "select",
    "sweep",
    "train",
]

_HOMES = {
    "api": ("evaluate", "features", "sweep", "train"),
    "arguments": ("Added",),
    "augment": ("ViewGroup",),
    "checks": ("check",),
    "errors": ("UserError",),
    "evaluation": ("Protocol",),
    "exporting": ("export", "load_backbone", "load_classifier"),
    "formats.metrics": ("Metric",),
    "leaderboard.by_class": ("report",),
    "nets": ("Teacher",),
    "optim": ("ParameterGroup",),
    "predicting": ("predict",),
    "registry": ("BACKBONES", "DATASETS", "EVALUATORS", "METHODS", "PLUGINS", "RULES"),
    "results": ("load_results",),
    "selection": ("Pool", "select"),
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'ltssl' has no attribute {name!r}")
    home = next((module for module, names in _HOMES.items() if name in names), "contract")
    return getattr(importlib.import_module(f"ltssl.{home}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
