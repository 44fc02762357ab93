"""What a protocol is, and measuring by one. Built-in protocols and a user's are registered alike."""

import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, ClassVar, Literal

from ltssl.arguments import complete, parameters
from ltssl.errors import UserError
from ltssl.evaluation.subject import Kept, Subject, sample
from ltssl.formats.metrics import Metric
from ltssl.ops import rank
from ltssl.registry import EVALUATORS, entries, lookup, revision_of

DEFAULT = "probe"  # what follows training
NOTHING = "none"  # the name in the record of a run that has no labels to evaluate with

Sections = dict[str, dict[str, Any]]


class Protocol:
    """A way to measure a backbone. Make it a dataclass: its fields are the keys of `evaluation.NAME`.

    A plain function of the subject and its settings can be registered too.
    """

    metrics: ClassVar[Mapping[str, Metric]] = {}
    """How tables title and rank what it returns, by name."""
    revision: ClassVar[int] = 1
    """Raise it when a change of the code alters what is measured."""
    sections: ClassVar[tuple[str, ...] | None] = None
    """The sections of `evaluation` that it reads, if that is not just its own."""
    in_every_config: ClassVar[bool] = False
    """Other protocols have a section only in a config that gives them one."""
    needs: ClassVar[Literal["target", "balanced"] | None] = None
    """What `evaluate` must also be given: other images to measure on, or a run to compare with."""

    def __call__(self, subject: Subject) -> Mapping[str, Any]:
        """Numbers, and what `subject.accuracy` returns. Every rank calls it, and the first one's count."""
        raise NotImplementedError

    def describe(self, subject: Subject, sections: Sections) -> Sections:
        """All the settings that the measurement depends on, which enter the record's protocol hash."""
        return sections

    def declare(self, subject: Subject) -> Mapping[str, Metric]:
        """Return `metrics`. Override it if a title depends on what is measured."""
        return self.metrics


@dataclass
class Measurement:
    """`metrics` is empty on all ranks but the first."""

    evaluator: dict[str, Any]
    metrics: dict[str, Any]
    declared: Mapping[str, Metric]
    kept: Kept


def protocol_named(name: str) -> type[Protocol]:
    """The registered class. For a function, a class that calls it."""
    entry = lookup(EVALUATORS, name)
    if EVALUATORS.is_own(name) and (name in usual_sections() or name in ("gap", NOTHING)):
        raise UserError(f"Stored records already use the name {name}. Register your protocol under another.")
    return entry if _is_class(entry) else _calling(entry)


def _is_class(entry: Any) -> bool:
    return inspect.isclass(entry) and issubclass(entry, Protocol)


def _calling(function: Callable[..., Any]) -> type[Protocol]:
    class Function(Protocol):
        revision = revision_of(function)

        def __init__(self, /, **settings: Any) -> None:
            self.settings = settings

        def __call__(self, subject: Subject) -> Mapping[str, Any]:
            return function(subject, **self.settings)

    return Function


def usual_sections() -> list[str]:
    """List the sections of `evaluation` that every config has."""
    EVALUATORS.import_from_location()
    return [name for name, kind in EVALUATORS.built_in.items() if getattr(kind, "in_every_config", False)]


def settings_of(name: str, given: Any) -> dict[str, Any]:
    """The complete section `evaluation.NAME`."""
    protocol_named(name)
    entry = entries(EVALUATORS)[name]
    skip = () if _is_class(entry) else tuple(parameters(entry))[:1]
    return complete(entry, given, f"evaluation.{name}", skip)


def sections_of(name: str, evaluation: Mapping[str, Any]) -> Sections:
    """What the protocol reads of a config's `evaluation`."""
    read = protocol_named(name).sections or (name,)
    own = {name: settings_of(name, evaluation.get(name, {}))} if name in read else {}
    return {key: evaluation[key] for key in read if key in evaluation and not EVALUATORS.is_own(key)} | own


def measure(name: str, subject: Subject) -> Measurement:
    kind, sections = protocol_named(name), sections_of(name, subject.settings)
    protocol, subject = kind(**sections.get(name, {})), replace(subject, kept=Kept())
    evaluator = {"name": name, "revision": kind.revision, "settings": protocol.describe(subject, sections)}
    if kind.needs == "target":
        evaluator["target"] = subject.splits.describe()
    found, own = protocol(subject), EVALUATORS.is_own(name)
    # A user's is kept apart from the built-in protocols and metrics, including those of later releases.
    evaluator |= {"own": True} if own else {}
    metrics = {} if rank() > 0 else {"own": _checked(name, found)} if own else dict(found)
    return Measurement(evaluator, metrics, protocol.declare(subject), subject.kept)


def unlabelled(subject: Subject) -> Measurement:
    """Keep a sample of the training images' features, since there are no labels to measure with."""
    images = subject.splits.train
    features = subject.embed(subject.backbone, images.subset(sample(len(images))))
    return Measurement(
        {"name": NOTHING, "revision": 1, "settings": {}}, {}, {}, Kept({"features": features.numpy()})
    )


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
