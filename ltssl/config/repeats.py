"""Refusing a key that a YAML or JSON config holds twice. Their parsers would silently keep the last."""

import json
from pathlib import Path

import yaml

from ltssl.errors import UserError
from ltssl.files import without_repeats


def refuse_repeated_keys(path: Path) -> None:
    """Stop if the config file at `path`, which must parse, holds a key twice."""
    remedy = "Only one of them would count. Put its settings under one key."
    if path.suffix == ".json":
        try:
            json.loads(path.read_bytes(), object_pairs_hook=without_repeats)
        except json.JSONDecodeError:  # mmengine's placeholders are not JSON
            return
        except ValueError as error:
            raise UserError(f"{path}: {error}. {remedy}") from None
    elif path.suffix in (".yaml", ".yml"):
        nodes, seen = [yaml.compose(path.read_bytes(), yaml.SafeLoader)], set()
        while nodes:
            if id(node := nodes.pop()) in seen or not isinstance(node, yaml.CollectionNode):
                continue
            seen.add(id(node))
            if isinstance(node, yaml.SequenceNode):
                nodes += node.value
                continue
            lines: dict[str, int] = {}
            for key, value in node.value:
                if (name := str(key.value)) in lines and name != "<<":
                    line = key.start_mark.line + 1
                    raise UserError(
                        f"{path} has the key {name!r} on lines {lines[name]} and {line}. {remedy}"
                    )
                lines[name] = key.start_mark.line + 1
                nodes.append(value)
