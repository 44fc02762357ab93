"""Evaluation protocols that are registered functions, as a user's own are."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

from ltssl.arguments import complete, parameters
from ltssl.errors import UserError
from ltssl.evaluation.protocols import PROTOCOLS, SECTIONS, Measurement, Subject
from ltssl.ops import rank
from ltssl.registry import EVALUATORS, entries


def protocol_names() -> list[str]:
    return list(dict.fromkeys([*PROTOCOLS, *entries(EVALUATORS)]))


def is_registered(name: str) -> bool:
    if name in entries(EVALUATORS) and name in (*PROTOCOLS, *SECTIONS, "gap", "none"):
        raise UserError(f"Stored records already use the name {name}. Register your protocol under another.")
    return name in entries(EVALUATORS)


def settings_of(name: str, given: Any) -> dict[str, Any]:
    """The complete section `evaluation.NAME`: the function's arguments after the subject."""
    function = entries(EVALUATORS)[name]
    return complete(function, given, f"evaluation.{name}", skip=tuple(parameters(function))[:1])


def measure(name: str, subject: Subject) -> Measurement:
    """By any protocol."""
    if not is_registered(name):
        return PROTOCOLS[name](subject)
    settings = settings_of(name, subject.settings.get(name, {}))
    found = entries(EVALUATORS)[name](subject, **settings)
    if EVALUATORS.mark(name):
        return found
    # A user's is kept apart from the built-in protocols and metrics, including those of later releases.
    evaluator = {"name": name, "revision": 1, "settings": {name: settings}, "own": True}
    return Measurement(evaluator, {"own": _checked(name, found)} if rank() == 0 else {})


def _checked(name: str, values: Any) -> dict[str, Any]:
    if not (isinstance(values, Mapping) and values and all(isinstance(key, str) for key in values)):
        raise UserError(f"The protocol {name} must return a dict of metrics, like {{'purity': 0.7}}.")
    checked: dict[str, Any] = {}
    for key, value in values.items():
        value = value.item() if getattr(value, "ndim", None) == 0 else value
        if isinstance(value, Real) and math.isfinite(value):
            checked[key] = float(value)
        elif isinstance(value, Mapping) and "per_class" in value:
            checked[key] = value
        else:
            raise UserError(
                f"The protocol {name} gives {key} as {str(value)[:60]}. A metric is a finite number, or what "
                "`subject.accuracy` returns."
            )
    return checked
