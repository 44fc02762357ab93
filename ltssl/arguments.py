"""Checking a config section against the signature of what it builds."""

import dataclasses
import inspect
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Annotated, Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from ltssl.errors import UserError, unknown

Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1)]
Natural = Annotated[int, Field(ge=0)]

_T = TypeVar("_T")
_ADDED = object()
# For an argument that came after runs were stored, as in `margin: Added[float] = 0.0`. Its default must give
# the old results. While it has that value it stays out of records, so their hashes are what they were.
Added = Annotated[_T, _ADDED]


@dataclasses.dataclass(frozen=True)
class Before:
    """Like `Added`, where old results need another value than the default: `Annotated[int, Before(1)]`."""

    value: Any


_CHECKS = ConfigDict(allow_inf_nan=False, arbitrary_types_allowed=True)


@cache
def parameters(target: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """Return the named arguments of `target`. A class that takes **kwargs also takes its parent's."""
    signatures = [target]
    if inspect.isclass(target) and not issubclass(target, BaseModel):
        signatures = [vars(base)["__init__"] for base in target.__mro__ if "__init__" in vars(base)]
    found: dict[str, inspect.Parameter] = {}
    for function in signatures:
        listed = inspect.signature(function, eval_str=True).parameters.values()
        for item in listed:
            if item.name != "self" and item.kind not in (item.VAR_POSITIONAL, item.VAR_KEYWORD):
                found.setdefault(item.name, item)
        if not any(item.kind == item.VAR_KEYWORD for item in listed):
            break
    for field in dataclasses.fields(target) if dataclasses.is_dataclass(target) else ():
        if field.name in found and field.default_factory is not dataclasses.MISSING:
            found[field.name] = found[field.name].replace(default=field.default_factory())
    return found


@cache
def _adapter(target: Callable[..., Any], name: str) -> TypeAdapter[Any]:
    parameter = parameters(target)[name]
    hint = Any if parameter.annotation is parameter.empty else parameter.annotation
    # Boxed, because pydantic takes no outer config for a bare TypedDict or dataclass.
    return TypeAdapter(tuple[hint], config=_CHECKS)  # type: ignore[valid-type]


def complete(
    target: Callable[..., Any], given: Mapping[str, Any], where: str, skip: tuple[str, ...] = ()
) -> dict[str, Any]:
    """Check `given`, and fill in the defaults of `target`. Every value becomes plain JSON.

    `where` is the section's config key, for messages. `skip` names arguments that code supplies.
    """
    if not isinstance(given, Mapping):
        raise UserError(f"`{where}` must be a dict, not {given!r}. Set its keys, as in {where}.KEY=VALUE.")
    prefix = f"{where}." if where else ""
    accepted = {name: item for name, item in parameters(target).items() if name not in skip}
    for key in given:
        if key not in accepted:
            raise unknown("config key", f"{prefix}{key}", (prefix + name for name in accepted))
    values = {}
    for name, parameter in accepted.items():
        value = given.get(name, parameter.default)
        if value is parameter.empty:
            raise UserError(f"The config needs `{prefix}{name}`. Add it, or pass --cfg-options.")
        try:
            values[name] = _plain(_adapter(target, name), value)
        except ValidationError as error:
            reasons = "; or ".join(dict.fromkeys(_reason(item) for item in error.errors()))
            raise UserError(f"`{prefix}{name}` cannot be {value!r}: {reasons}.") from None
        except (TypeError, ValueError):
            raise UserError(
                f"`{prefix}{name}` is a {type(value).__name__}, which no config or record can hold. "
                "Make the argument a number, a name, or a list or dict of those."
            ) from None
    return values


def not_taken(common: type, target: Callable[..., Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Pick the keys of `given` that belong to `common`, which holds those of every component of a kind.

    A `target` with an argument of the same name keeps it.
    """
    names = parameters(common).keys() - parameters(target).keys()
    return {key: value for key, value in given.items() if key in names}


def complete_with(
    common: type, target: Callable[..., Any], given: Mapping[str, Any], where: str
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the `complete` arguments of `target`, and the keys of `common` that are not at their default."""
    valid = parameters(common).keys() | parameters(target).keys()
    for key in given.keys() - valid:
        raise unknown("config key", f"{where}.{key}", (f"{where}.{name}" for name in valid))
    own = not_taken(common, target, given)
    defaults, values = complete(common, {}, where), complete(common, own, where)
    arguments = complete(target, {key: value for key, value in given.items() if key not in own}, where)
    return arguments, {key: value for key, value in values.items() if value != defaults[key]}


def _plain(adapter: TypeAdapter[Any], value: Any) -> Any:
    return adapter.dump_python(adapter.validate_python((value,)), mode="json")[0]


def without_unset(target: Callable[..., Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """Drop from the completed arguments of `target` those that are `Added` and hold their default."""
    kept, unset = dict(values), unset_values(target)
    for name in values.keys() & parameters(target).keys():
        if name in unset and values[name] == unset[name]:
            del kept[name]
            continue
        for part in _parts(parameters(target)[name].annotation):  # it may hold groups of settings
            if inspect.isclass(part) and (dataclasses.is_dataclass(part) or issubclass(part, BaseModel)):
                kept[name] = _within(part, kept[name])
    return kept


def unset_values(target: Callable[..., Any]) -> dict[str, Any]:
    """Return, for each `Added` argument, the value that it has in a record that leaves it out."""
    found = {}
    for name, parameter in parameters(target).items():
        for part in _parts(parameter.annotation):
            value = part.value if isinstance(part, Before) else parameter.default
            if (part is _ADDED or isinstance(part, Before)) and value is not parameter.empty:
                found[name] = _plain(_adapter(target, name), value)
    return found


def _parts(annotation: Any) -> Iterator[Any]:
    yield annotation
    for inner in get_args(annotation):
        yield from _parts(inner)


def _within(group: type, value: Any) -> Any:
    if isinstance(value, list):
        return [_within(group, item) for item in value]
    if isinstance(value, dict):
        whole = value.keys() <= parameters(group).keys()
        return without_unset(group, value) if whole else {k: _within(group, v) for k, v in value.items()}
    return value


def _reason(error: Mapping[str, Any]) -> str:
    about_a_key = error["type"] in ("missing", "extra_forbidden", "unexpected_keyword_argument")
    message = error["msg"][0].lower() + error["msg"][1:]
    return f"{error['loc'][-1]}: {message}" if about_a_key else message
