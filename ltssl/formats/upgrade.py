"""The one step that turns a file of any earlier release into today's.

Readers call `upgraded` and then see today's form only. Writers call `header`, and write the newest version
only. The stored file is never changed. To change a released format, append a step to its list in `STEPS`,
and add a file of the new version to tests/promises/stored.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

from ltssl.errors import UserError
from ltssl.formats.first_metrics import FIRST_METRICS
from ltssl.formats.identity import hashes_of, starts_from_weights
from ltssl.formats.metrics import declarations

Document = dict[str, Any]

# The built-ins of the first release. Records marked later built-ins, and users' namesakes of these.
_FIRST_BUILT_INS = {
    "backbone": "cifar_resnet resnet50 timm",
    "method": "bcl bcl_d focal moco rwsam sdclr sela simclr simsiam supervised",
    "plugins": "etf_projector fixed_prior joint la_hard la_soft oracle posthoc_hard posthoc_soft s2la "
    "s2la_learned s2la_random",
}


def _with_origins(revisions: dict[str, int], config: Document) -> dict[str, int]:
    """Mark a user's components with `KEY.own`, and take the old mark from the built-in ones."""
    if "engine" not in revisions:  # nothing was trained
        return revisions
    found = {key: value for key, value in revisions.items() if not key.endswith(".built_in")}
    names = {"backbone": config["backbone"]["type"], "method": config["method"]["type"]}
    names |= {f"plugins.{name}": name for name in config["plugins"]}
    for slot, inner in config["method"].items():
        if f"method.{slot}" in revisions and isinstance(inner, dict):
            names[f"method.{slot}"] = inner["type"]
    for key, name in names.items():
        if f"{key}.built_in" not in revisions and name not in _FIRST_BUILT_INS[key.split(".")[0]].split():
            found[f"{key}.own"] = 1
    return found


def _summaries(metrics: Document) -> Iterator[Document]:
    for value in metrics.values():
        if isinstance(value, dict):
            yield from [value] if "per_class" in value else _summaries(value)


def _record_2(record: Document) -> Document:
    if record["hashes"] != hashes_of(record):
        return record  # it was edited, and its reader must still see that
    config = record["config"]
    for summary in _summaries(record["metrics"]):
        if summary.get("class_mean") is None:
            tested = [value for value in summary["per_class"] if value is not None]
            summary["class_mean"] = fmean(tested) if tested else summary["avg"]
    if config["epochs"] and starts_from_weights(config) and not record.get("label_free_weights"):
        record["uses_labels"] = True
    record["revisions"] = _with_origins(record["revisions"], config)
    return record | {"hashes": hashes_of(record), "declared": declarations(record["metrics"], FIRST_METRICS)}


def _unchanged(document: Document) -> Document:
    """The next version only allows more."""
    return document


def _checkpoint_3(saved: Document) -> Document:
    saved["config"]["runtime"].setdefault("cpu_fallback", False)
    saved["config"].setdefault("vis_backends", [])
    saved.setdefault("evaluated", "method.backbone")
    return saved | {"code": {}, "revisions": _with_origins(saved["revisions"], saved["config"])}


def _backbone_3(about: Document) -> Document:
    """Name the squaring. Only images in memory were resized whole, and fine-tuning left no mark."""
    steps = about["preprocess"]
    whole = {"square": "squash", "stored": steps["resize"]}
    return about | {
        "uses_labels": True,
        "preprocess": ({"square": "crop"} if isinstance(steps["resize"], int) else whole) | steps,
    }


def _classifiers_2(about: Document) -> Document:
    """Say which classifiers treat all classes as equally common. Their labels were not counted."""
    settings = about["network"]["config"]["evaluation"]
    adjustments = {
        "logistic": settings.get("logistic", {}).get("adjust", True),
        "linear_balanced": 1,
        "finetune": settings.get("finetune", {}).get("adjustment", 1),
    }
    fits = {name: {"counts": None, "adjustment": adjustments.get(name, 0)} for name in about["networks"]}
    return about | {"network": _backbone_3(about["network"]), "fits": fits}


# Each kind of file, with the steps that lead to its version 2, 3 and so on. A step may change its argument.
STEPS: dict[str, list[Callable[[Document], Document]]] = {
    "record": [_record_2],
    "checkpoint": [_unchanged, _checkpoint_3],
    "history": [],
    "held-out": [],
    "reported": [],
    "embedding": [],
    "finetuning": [],
    "index": [],
    "backbone": [_unchanged, _backbone_3],
    "classifiers": [_classifiers_2],
}


def header(kind: str) -> Document:
    """What a file of this `kind` starts with."""
    return {"format": f"ltssl-{kind}", "version": len(STEPS[kind]) + 1}


def upgraded(document: Any, kind: str, path: str | Path) -> Document:
    """Bring `document` to the newest version.

    A foreign, broken or newer one is an error that names `path`.
    """
    newest = header(kind)
    if not isinstance(document, dict) or document.get("format") != newest["format"]:
        raise UserError(f"{path} is not an ltssl {kind}. Leave it out, or give a file that ltssl wrote.")
    found = document.get("version")
    if type(found) is not int or found < 1:
        raise UserError(f"{path} is a broken {kind}: its version is {found!r}. Restore it or remove it.")
    if found > newest["version"]:
        raise UserError(
            f"{path} is a version {found} {kind}; this ltssl reads up to {newest['version']}. Upgrade ltssl."
        )
    try:
        for step in STEPS[kind][found - 1 :]:
            document = step(document)
    except (LookupError, TypeError, AttributeError, RecursionError) as error:
        raise UserError(f"{path} is a broken {kind} ({error!r}). Restore it or remove it.") from None
    return document | newest
