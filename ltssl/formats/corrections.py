"""Settings that earlier releases got wrong. A run that began with one goes on with it."""

from collections.abc import Mapping
from typing import Any

from ltssl.formats.nested import canonical, flatten, plain

_CIFAR10 = {"mean": (0.4914, 0.4822, 0.4465), "std": (0.2023, 0.1994, 0.2010)}

# The values that built-in recipes used to give. The first is also that of a run which has no such key.
_PRESETS: dict[str, list[Any]] = {
    "augment.mean": [(0, 0, 0), _CIFAR10["mean"]],
    "augment.std": [(1, 1, 1), _CIFAR10["std"]],
    "augment.square": ["crop"],
    "backbone.init": ["uniform"],
    "optimizer.trust_after_momentum": [False],
    "optimizer.adapt_norms_and_biases": [False],
    "schedule.final_lr": [1e-6],
}
for _method in ("method", "method.base"):
    _PRESETS |= {
        f"{_method}.projector_layers": [2],
        f"{_method}.last_norm": [True],
        f"{_method}.variance": [25],
        f"{_method}.prototypes": [65536],
    }


def former_values(
    saved: Mapping[str, Any], wanted: Mapping[str, Any], presets: Mapping[str, Any]
) -> dict[str, Any]:
    """The values of the config `saved` that `wanted` lacks only because ltssl has corrected them since.

    `presets` holds what today's recipe gives, under dotted keys. Any other value was the user's choice.
    """
    then, now, found = flatten(saved), flatten(wanted), {}
    for key, former in _PRESETS.items():
        if key in now and key in presets and _same(now[key], presets[key]):
            value = then.get(key, former[0])
            if any(_same(value, other) for other in former) and not _same(value, now[key]):
                found[key] = value
    for key, value in now.items():
        if key.startswith("plugins.") and key.endswith(".seeding") and value == "kmeans++":
            found |= {key: "random"} if then.get(key, "random") == "random" else {}
        if key.endswith(".local_view.size") and key in then and then[key] == presets.get(key) != value:
            scaled = round(then[key] * now["augment.size"] / presets.get("augment.size", now["augment.size"]))
            found |= {key: then[key]} if value == scaled else {}  # it did not follow `augment.size`
    if "adapt" in wanted and "adapt" not in saved:
        found |= _before_gentle_starts(saved, wanted)
        preset = (key for key in now if key.startswith("method.") and key in presets and key in then)
        found |= {k: then[k] for k in preset if _same(now[k], presets[k]) and not _same(now[k], then[k])}
    return found


def _before_gentle_starts(saved: Mapping[str, Any], wanted: Mapping[str, Any]) -> dict[str, Any]:
    """A run from weights used to take its recipe as it was."""
    found: dict[str, Any] = {"adapt": None} | ({"epochs": saved["epochs"]} if wanted["epochs"] == 5 else {})
    found |= {f"augment.{key}": saved["augment"][key] for key in ("mean", "std", "interpolation")}
    whole = {key: saved[key] for key in ("optimizer", "schedule", "evaluation")}
    # Nor did it name a teacher, or take a tagged name for that of weights.
    then, now = saved["backbone"], wanted["backbone"]
    backbone = {key: value for key, value in now.items() if key in then or key not in ("digest", "prefix")}
    if "." in now.get("name", "") and "pretrained" in then:
        backbone["pretrained"] = then["pretrained"]
    whole |= {"backbone": backbone} if backbone != now else {}
    return found | {key: {"_delete_": True, **section} for key, section in whole.items()}


def _same(first: Any, second: Any) -> bool:
    return canonical(plain(first)) == canonical(plain(second))
