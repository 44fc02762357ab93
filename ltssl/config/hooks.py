"""Checking the parts of a config that mmengine builds: `custom_hooks` and `vis_backends`."""

import inspect
from typing import Any

from mmengine.registry import HOOKS, VISBACKENDS

from ltssl.config.layers import Config
from ltssl.errors import UserError, unknown

_NO_VALIDATION = "it acts in mmengine's validation or test loop, and ltssl runs neither"
# mmengine's hooks that cannot work in this loop, and why.
_UNFIT = {
    "EMAHook": "its averaged weights would be neither evaluated nor saved. Keep the average in your method, "
    "as MoCo does",
    "EarlyStoppingHook": f"{_NO_VALIDATION}. Every run trains for `epochs`",
    "ParamSchedulerHook": "there are no schedulers for it to step. `schedule` sets the learning rate",
    "NaiveVisualizationHook": f"{_NO_VALIDATION}. `ltssl check-data --views` draws images",
    "PrepareTTAHook": _NO_VALIDATION,
}


def _kind(section: Config) -> Any:
    return HOOKS.get(section["type"]) if isinstance(section.get("type"), str) else None


def _obstacle(section: Config) -> str | None:
    kind = _kind(section)
    return _UNFIT.get(kind.__name__) if kind and kind.__module__.startswith("mmengine.") else None


def changes_nothing(section: Config) -> bool:
    """Whether a hook declares that it only watches, or is one that a stored run holds to no effect."""
    declared = section.get("watches_only", getattr(_kind(section), "watches_only", False))
    return bool(declared or _obstacle(section))


def check_hooks(sections: list[Config]) -> None:
    for section in sections:
        if reason := _obstacle(section):
            raise UserError(f"{section['type']} cannot work here: {reason}. Remove it from `custom_hooks`.")
        if section.get("type") == "CheckpointHook" and section.get("save_best"):
            raise UserError(f"CheckpointHook's `save_best` cannot work here: {_NO_VALIDATION}. Remove it.")


def check_backends(sections: list[Config]) -> None:
    names = set()
    for section in sections:
        arguments = dict(section)
        name = arguments.pop("type", "")
        if not isinstance(name, str) or (kind := VISBACKENDS.get(name)) is None:
            raise unknown("logging back end", name, VISBACKENDS.module_dict)
        label = str(arguments.pop("name", None) or kind.__name__)
        if label in names:
            raise UserError(f"`vis_backends` has {label} twice. Give each a `name` of its own.")
        names.add(label)
        try:
            inspect.signature(kind).bind(**{"save_dir": "", **arguments})
        except TypeError as error:
            raise UserError(
                f"Cannot build the logging back end {name}: {error}. Check `vis_backends`."
            ) from None
