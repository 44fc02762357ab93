"""Finding a backbone's weights in a file that may come from anyone. They load whole, or not at all."""

import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from timm.models import adapt_input_conv
from torch import Tensor, nn

from ltssl.errors import UserError, some
from ltssl.formats.tensors import read_tensors
from ltssl.logs import log

Tensors = dict[str, Tensor]


def tensors_in(content: Any, prefix: str = "") -> Iterator[tuple[str, Tensor]]:
    """Yield each tensor of nested dicts, under its dotted key."""
    if isinstance(content, Mapping):
        for key, value in content.items():
            if isinstance(value, Tensor):
                yield f"{prefix}{key}", value
            else:
                yield from tensors_in(value, f"{prefix}{key}.")


def teacher_in(keys: Iterable[str]) -> str | None:
    """Return the prefix of the teacher, if the keys have one beside a student."""
    found: dict[str, Counter[str]] = {"teacher": Counter(), "student": Counter()}
    for key in keys:
        if match := re.match(r"(?:[^.]*\.)*?[^.]*(teacher|student)[^.]*", key, re.IGNORECASE):
            found[match[1].lower()][match[0]] += 1
    # A `teacher_head` has fewer tensors than the `teacher_backbone` beside it.
    return found["teacher"].most_common(1)[0][0] if all(found.values()) else None


def load_weights(backbone: nn.Module, path: Path, prefix: str | None = None) -> None:
    """Load the file's copy of `backbone`. `prefix` chooses among several."""
    content = read_tensors(path)
    stored = dict(tensors_in(content))
    if prefix is None and isinstance(content, dict) and content.get("format") == "ltssl-checkpoint":
        prefix = f"state_dict.{content.get('evaluated', 'method.backbone')}"
    copies, faults = find_copies(backbone, stored)
    if not copies:
        raise UserError(
            f"{path} does not fit the backbone: {faults}.\nThe file holds {len(stored):,} tensors: "
            f"{some([f'{key} {list(value.shape)}' for key, value in stored.items()], 4)}\n"
            "Set `backbone` to the architecture that was saved. If its authors pass arguments to timm, put "
            "those in `backbone.options`, as in backbone.options.mlp_layer=SwiGLUPacked."
        )
    wanted = (prefix or teacher_in(stored) or "").strip(".")
    chosen = [name for name in copies if f"{name}.".startswith(f"{wanted}.") or not wanted]
    listed = ", ".join(name or "no prefix" for name in copies)
    if not chosen:
        raise UserError(
            f"{path} has no copy of the backbone under {wanted}. Set `backbone.prefix` to one of: {listed}."
        )
    taken = wanted if wanted in chosen else chosen[0]
    others = (copies[name].values() for name in chosen if name != taken)
    alike = all(all(map(torch.equal, other, copies[taken].values())) for other in others)
    if not alike and (prefix is None or taken != wanted):
        raise UserError(
            f"{path} holds several networks that fit, under: {listed}. Choose one, as with --cfg-options "
            f"backbone.prefix={taken or '.'}"
        )
    if taken:
        log.info(f"Taking the weights under {taken} in {path.name}.")
    backbone.load_state_dict(backbone.state_dict() | copies[taken])


def find_copies(backbone: nn.Module, stored: Tensors) -> tuple[dict[str, Tensors], str]:
    """Return each whole copy of `backbone` by its prefix, and what is wrong with the nearest miss."""
    own = backbone.state_dict()
    needed = [key for key in own if not key.endswith("num_batches_tracked")]
    sizes = Counter(key[: dot.end()] for key in stored for dot in re.finditer(r"^|\.", key))
    copies: dict[str, Tensors] = {}
    misses = [{"missing": needed}]
    for prefix in [prefix for prefix, size in sizes.items() if 2 * size >= len(needed)]:
        under = {key.removeprefix(prefix): value for key, value in stored.items() if key.startswith(prefix)}
        for found in _spellings(backbone, under):
            wrong = {
                "missing": [key for key in needed if key not in found],
                "of another shape": [k for k in needed if k in found and found[k].shape != own[k].shape],
                "that the backbone would leave unused": _unused(backbone, found),
            }
            if not any(wrong.values()):
                copies[prefix.rstrip(".")] = {key: found.get(key, own[key]) for key in own}
                break
            misses.append(wrong)
    nearest = min(misses, key=lambda wrong: sum(map(len, wrong.values())))
    faults = [
        f"{len(keys)} tensor{'s' if len(keys) > 1 else ''} {how} ({some(keys, 3)})"
        for how, keys in nearest.items()
        if keys
    ]
    return copies, "it has " + " and ".join(faults)


def _spellings(backbone: nn.Module, tensors: Tensors) -> Iterator[Tensors]:
    """Yield `tensors` as they are, and then renamed from each known way of saving them."""
    renamings: tuple[Callable[[str], str], ...] = (
        str,
        lambda key: re.sub(r"^blocks\.\d+\.(?=\d+\.)", "blocks.", key),  # DINOv2 trains its blocks in chunks
        lambda key: _child_by_number(backbone, key),
    )
    for rename in renamings:
        yield (renamed := {rename(key): value for key, value in tensors.items()})
        with suppress(Exception):  # a converter can fail in any way on another network's tensors
            yield _converted(backbone, dict(renamed))


def _child_by_number(backbone: nn.Module, key: str) -> str:
    """Name the child that `nn.Sequential(*network.children())` has numbered, as lightly's users do."""
    number, dot, rest = key.partition(".")
    children = {str(number): name for number, (name, _) in enumerate(backbone.named_children())}
    return children.get(number, number) + dot + rest


def _converted(backbone: nn.Module, tensors: Tensors) -> Tensors:
    """Apply timm's converter for the backbone's family, which renames and resamples position tables."""
    shapes = {tensor.shape for tensor in tensors.values()}
    # timm knows these two by a key that a file of the backbone alone may lack.
    if "class_embedding" in tensors:
        tensors = {f"visual.{key}": value for key, value in tensors.items()}
    if "register_tokens" in tensors:
        tensors["mask_token"] = torch.empty(0)
    if "lm_head.weight" in tensors:  # self-supervised BEiT: the norm after its pooling starts plain
        tensors |= {key: value for key, value in backbone.state_dict().items() if key.startswith("fc_norm.")}
        tensors = {key: value for key, value in tensors.items() if not key.startswith("norm.")}
    if convert := getattr(sys.modules[type(backbone).__module__], "checkpoint_filter_fn", None):
        tensors = convert(tensors, backbone)
    for key in {f"{name}.weight" for name in _named_by_timm(backbone, "first_conv")} & tensors.keys():
        if tensors[key].shape not in shapes:
            raise ValueError("Another patch size is another network.")
        if tensors[key].shape[1] == 1:
            tensors[key] = adapt_input_conv(3, tensors[key], base_chans=1)
    return tensors


def _unused(backbone: nn.Module, found: Tensors) -> list[str]:
    """Return the keys of backbone layers that this backbone lacks. Those of heads are ignored."""
    known = backbone.state_dict().keys() | dict(backbone.named_buffers()).keys()
    classifiers = _named_by_timm(backbone, "classifier") or ["fc", "head", "classifier"]
    emptied = [name for name, module in backbone.named_modules() if isinstance(module, nn.Identity)]
    parents = [parent for parent in emptied if any(name.startswith(f"{parent}.") for name in classifiers)]
    heads = tuple(f"{name}." for name in (*classifiers, *parents))

    def of_a_backbone(key: str) -> bool:
        # A layer that the architecture has switched off is still an attribute, as None or as an identity.
        stage = key.partition(".")[0]
        token = re.fullmatch(r"(?!mask|decoder)\w+_tokens?", key)
        return bool(token) or isinstance(getattr(backbone, stage, 0), nn.Module | Tensor | None)

    return [key for key in found if key not in known and of_a_backbone(key) and not key.startswith(heads)]


def _named_by_timm(backbone: nn.Module, role: str) -> list[str]:
    names = getattr(backbone, "pretrained_cfg", {}).get(role) or ()
    return [names] if isinstance(names, str) else list(names)
