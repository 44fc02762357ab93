"""Checking a config section against the signature of what it builds."""

import inspect
from collections.abc import Callable, Mapping
from functools import cache
from typing import Annotated, Any

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from ltssl.errors import UserError, unknown

Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1)]
Natural = Annotated[int, Field(ge=0)]

_CHECKS = ConfigDict(allow_inf_nan=False, arbitrary_types_allowed=True)


@cache
def _adapters(target: Callable[..., Any]) -> dict[str, tuple[inspect.Parameter, TypeAdapter[Any]]]:
    found = {}
    for name, parameter in inspect.signature(target, eval_str=True).parameters.items():
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            hint = Any if parameter.annotation is parameter.empty else parameter.annotation
            # Boxed, because pydantic takes no outer config for a bare TypedDict or dataclass.
            found[name] = parameter, TypeAdapter(tuple[hint], config=_CHECKS)  # type: ignore[valid-type]
    return found


def complete(
    target: Callable[..., Any], given: Mapping[str, Any], where: str, skip: tuple[str, ...] = ()
) -> dict[str, Any]:
    """Every argument of `target` as a plain JSON value: `given`, checked, over the defaults.

    `where` is the section's config key, for messages. `skip` names arguments that code supplies.
    """
    if not isinstance(given, Mapping):
        raise UserError(f"`{where}` must be a dict, not {given!r}. Set its keys, as in {where}.KEY=VALUE.")
    prefix = f"{where}." if where else ""
    adapters = {name: entry for name, entry in _adapters(target).items() if name not in skip}
    for key in given:
        if key not in adapters:
            raise unknown("config key", f"{prefix}{key}", (prefix + name for name in adapters))
    values = {}
    for name, (parameter, adapter) in adapters.items():
        value = given.get(name, parameter.default)
        if value is parameter.empty:
            raise UserError(f"The config needs `{prefix}{name}`. Add it, or pass --cfg-options.")
        try:
            (values[name],) = adapter.dump_python(adapter.validate_python((value,)), mode="json")
        except ValidationError as error:
            reasons = "; or ".join(dict.fromkeys(_reason(item) for item in error.errors()))
            raise UserError(f"`{prefix}{name}` cannot be {value!r}: {reasons}.") from None
    return values


def _reason(error: Mapping[str, Any]) -> str:
    about_a_key = error["type"] in ("missing", "extra_forbidden", "unexpected_keyword_argument")
    message = error["msg"][0].lower() + error["msg"][1:]
    return f"{error['loc'][-1]}: {message}" if about_a_key else message
