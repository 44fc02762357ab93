"""A config that remembers which layer gave each of its values."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from ltssl.config.layers import Config, merged
from ltssl.formats.nested import flatten

DEFAULT = "default"


@dataclass(frozen=True)
class Traced:
    """`origins` names the layer of each dotted key that a layer has set."""

    config: Config = field(default_factory=dict)
    origins: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, layer: Mapping[str, Any], origin: str) -> Self:
        config = merged({}, layer)
        return cls(config, dict.fromkeys(flatten(config), origin))

    def under(self, layer: Mapping[str, Any], origin: str | Mapping[str, str]) -> "Traced":
        """With `layer` laid over it. `origin` is one name, or a name for each key."""
        config = merged(self.config, layer)
        new = Traced.of(layer, origin).origins if isinstance(origin, str) else origin
        origins, keys = {**self.origins, **new}, flatten(config)
        return Traced(config, {key: name for key, name in origins.items() if key in keys})

    def origin(self, key: str) -> str:
        # `method.base="bcl"` gives `method.base.type`, and a timm name as `backbone.type` gives its `name`.
        spelled = [key, key.removesuffix(".type"), *["backbone.type"] * (key == "backbone.name")]
        return next((self.origins[known] for known in spelled if known in self.origins), DEFAULT)

    def dump(self) -> str:
        """The text of a config file, with each value's origin in a comment."""
        lines = [line for key, value in self.config.items() for line in self._lines(key, value, f"{key} = ")]
        width = max(len(text) for text, origin in lines if origin and len(text) <= 60)
        return "".join(f"{text:<{width}}  # {origin}\n" if origin else f"{text}\n" for text, origin in lines)

    def _lines(self, key: str, value: Any, start: str, indent: str = "") -> Iterator[tuple[str, str]]:
        end = "," if indent else ""
        if isinstance(value, dict) and value:
            yield f"{indent}{start}{{", ""
            for name, item in value.items():
                yield from self._lines(f"{key}.{name}", item, f"{name!r}: ", indent + "    ")
            yield f"{indent}}}{end}", ""
        else:
            yield f"{indent}{start}{value!r}{end}", " ".join(self.origin(key).splitlines())
