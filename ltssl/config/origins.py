"""A resolved config that knows where each of its values came from."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ltssl.config.layers import Config


@dataclass(frozen=True)
class Resolved:
    """`origins` names the layer of each dotted key. `given` has the keys of the user's files and flags."""

    config: Config
    origins: dict[str, str]
    given: list[str]

    def origin(self, key: str) -> str:
        # `method.base="bcl"` gives `method.base.type`.
        return self.origins.get(key.removesuffix(".type")) or self.origins.get(key, "default")

    def dump(self) -> str:
        """Return the text of a config file, with each value's origin in a comment."""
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
