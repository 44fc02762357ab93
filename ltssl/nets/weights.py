"""Finding a backbone's weights in a file that may come from anyone."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ltssl.errors import UserError, some
from ltssl.formats.tensors import read_tensors
from ltssl.logs import log

Tensors = dict[str, Tensor]


def _flatten(content: Any, prefix: str = "") -> Iterator[tuple[str, Tensor]]:
    if isinstance(content, Mapping):
        for key, value in content.items():
            if isinstance(value, Tensor):
                yield f"{prefix}{key}", value
            else:
                yield from _flatten(value, f"{prefix}{key}.")


def load_weights(backbone: nn.Module, path: Path, prefix: str | None = None) -> None:
    """Load the first whole copy of `backbone` in the file, or the first whose keys start with `prefix`."""
    take_weights(backbone, read_tensors(path), path, prefix)


def take_weights(backbone: nn.Module, content: Any, path: Path, prefix: str | None = None) -> None:
    """`load_weights`, from the `content` of the file at `path`."""
    stored = dict(_flatten(content))
    if prefix is None and isinstance(content, dict) and content.get("format") == "ltssl-checkpoint":
        prefix = f"state_dict.{content['evaluated']}" if "evaluated" in content else None
    copies, fewest = find_copies(backbone, stored)
    if not copies:
        raise UserError(
            f"{path} does not fit the backbone: {len(fewest)} tensors are missing, surplus or of another "
            f"shape, such as {some(fewest, 3)}\nThe file holds {len(stored):,} tensors: "
            f"{some([f'{key} {list(value.shape)}' for key, value in stored.items()], 4)}\n"
            "Set `backbone` to the architecture that was saved."
        )
    wanted = (prefix or "").strip(".")
    chosen = [name for name in copies if f"{name}.".startswith(f"{wanted}.") or not wanted]
    if not chosen:
        raise UserError(
            f"`backbone.prefix={prefix}` names no copy of the backbone in {path}. Those that fit are under: "
            f"{', '.join(name or 'no prefix' for name in copies)}."
        )
    taken = wanted if wanted in chosen else chosen[0]
    rivals = [
        name for name in chosen if not all(map(torch.equal, copies[name].values(), copies[taken].values()))
    ]
    if rivals and taken != prefix:
        log.warning(
            f"{path.name} holds several networks that fit. Taking {taken or 'the one with no prefix'}, and "
            f"not {some(rivals)}. To choose, set `backbone.prefix`, as in backbone.prefix={rivals[0]}."
        )
    elif taken:
        log.info(f"Taking the weights under {taken} in {path.name}.")
    backbone.load_state_dict(backbone.state_dict() | copies[taken])


def find_copies(backbone: nn.Module, stored: Tensors) -> tuple[dict[str, Tensors], list[str]]:
    """Each whole copy of `backbone` by its prefix, and the keys that are wrong in the nearest miss."""
    own = backbone.state_dict()
    needed = [key for key in own if not key.endswith("num_batches_tracked")]
    copies: dict[str, Tensors] = {}
    fewest = needed
    # `nn.Sequential(*network.children())` numbers the children, which is how lightly's users cut off a head.
    numbers = {name: str(number) for number, (name, _) in enumerate(backbone.named_children())}
    for renamed in ({}, numbers):
        names = {key: _renamed(key, renamed) for key in (*own, *dict(backbone.named_buffers()))}
        first, known = names[needed[0]], set(names.values())
        stages = tuple({f"{names[key].partition('.')[0]}." for key in needed})
        heads = tuple(f"{_renamed(name, renamed)}." for name in _classifiers(backbone))
        for prefix in [key.removesuffix(first) for key in stored if f".{key}".endswith(f".{first}")]:
            found = {
                key.removeprefix(prefix): value for key, value in stored.items() if key.startswith(prefix)
            }
            wrong = [key for key in needed if getattr(found.get(names[key]), "shape", None) != own[key].shape]
            # A deeper network holds every tensor of a shallower one, and more in the same stages.
            surplus = (key for key in found if key.startswith(stages) and key not in known)
            wrong += [prefix + key for key in surplus if not key.startswith(heads)]
            if not wrong:
                copy = {key: found[names[key]] for key in needed}
                counters = {key: found.get(names[key], own[key]) for key in own if key not in copy}
                copies.setdefault(prefix.rstrip("."), copy | counters)
            fewest = min(fewest, wrong, key=len)
    return copies, fewest


def _renamed(key: str, children: dict[str, str]) -> str:
    child, dot, rest = key.partition(".")
    return children.get(child, child) + dot + rest


def _classifiers(backbone: nn.Module) -> list[str]:
    """The layers that timm leaves out of a model without classes. They may lie beside ones it keeps."""
    names = getattr(backbone, "pretrained_cfg", {}).get("classifier") or ()
    names = [names] if isinstance(names, str) else list(names)
    emptied = [name for name, module in backbone.named_modules() if isinstance(module, nn.Identity)]
    return names + [parent for parent in emptied if any(name.startswith(f"{parent}.") for name in names)]
