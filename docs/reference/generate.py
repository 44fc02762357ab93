"""Write the reference pages from the code's signatures and docstrings: python docs/reference/generate.py

A section of the config shows its docstring, and any other entry shows the first paragraph.
A `# comment` after an argument or field describes it.
"""

import argparse
import dataclasses
import inspect
import pkgutil
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import ltssl
from ltssl import registry
from ltssl.arguments import parameters
from ltssl.catalog import built_in
from ltssl.cli import parser
from ltssl.config.sections import PLAIN_SECTIONS, Top
from ltssl.data.loading import AnyData
from ltssl.nets.adapt import Adapt
from ltssl.nets.backbones import AnyBackbone

HERE = Path(__file__).parent
SUPPLIED = ("self", "setup", "subject")  # by ltssl, so they are no config keys
# The supported names that are not in `ltssl.__all__`.
MORE_API = {
    "results": "read_record read_history",
    "plots": "plot",
    "data": "Splits ArraySet",
    "augment": "Augment RandOps",
    "nets": "mlp projector",
    "ops": "unit gather local_part nt_xent kde_weights",
    "contract": "Component Objective",
}


def summary(thing: Any, whole: bool = False) -> str:
    text = inspect.cleandoc(thing.__doc__ or "")
    text = text if whole else text.partition("\n\n")[0]
    made_up = text.startswith(f"{getattr(thing, '__name__', '')}(")  # as by dataclasses
    return "" if made_up else " ".join(text.split())


def choices(annotation: Any) -> list[Any]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for inner in get_args(annotation) for choice in choices(inner)]


def spelt(item: inspect.Parameter) -> str:
    name = {item.VAR_POSITIONAL: "*", item.VAR_KEYWORD: "**"}.get(item.kind, "") + item.name
    if item.default is item.empty:
        return name
    if callable(item.default) or repr(item.default).startswith("<"):
        return f"{name}=..."
    value = re.sub(r"\d\.\d{7,}", lambda number: f"{float(number[0]):.4g}", repr(item.default))
    return f"{name}={value.replace(', ', ',')}"


def comments(target: Any) -> dict[str, str]:
    owners = [base for base in getattr(target, "__mro__", [target]) if base.__module__.startswith("ltssl")]
    source = "\n".join(inspect.getsource(owner) for owner in reversed(owners))
    return dict(re.findall(r"^ +(\w+)(?::| =) .*?  # (?!type:|noqa)(.*)$", source, re.M))


def keys(target: Any, known: Iterable[str] = ()) -> list[str]:
    """The config keys of `target`, less those spelt as in `known`."""
    found, described = [], comments(target)
    for name, item in parameters(target).items():
        if name in SUPPLIED or spelt(item) in known:
            continue
        others = ", ".join(f"`{choice}`" for choice in choices(item.annotation) if choice != item.default)
        note = "; ".join(filter(None, [others and f"or {others}", described.get(name)]))
        found.append(f"`{spelt(item)}`" + (f" ({note})" if note else ""))
    return found


def sections() -> Iterator[str]:
    yield "[Configs](../guides/configs.md) explains the keys. A recipe overrides many of these defaults."
    yield "The top-level keys are " + ", ".join(f"`{name}`" for name in parameters(Top)) + "."
    for name, target in (PLAIN_SECTIONS | {"data": AnyData, "backbone": AnyBackbone, "adapt": Adapt}).items():
        listed = keys(target)
        text = (
            "\n".join(f"- {key}" for key in listed) if name in ("runtime", "optimizer") else ", ".join(listed)
        )
        yield f"## `{name}`\n\n{summary(target, whole=True)}\n\n{text}"
    yield "## `evaluation`\n\nEach [protocol](components.md#protocols) has its keys under `evaluation.NAME`."


def components() -> Iterator[str]:
    yield "Each entry ends with its config keys and their defaults, which a recipe may override."
    for kind in vars(registry).values():
        if isinstance(kind, registry.Registry):
            yield f"## {kind.name.capitalize()}s\n\n" + "\n".join(entries_of(kind))
    for name in ("recipe", "suite"):
        firsts = {stem: path.read_text("utf-8").partition("\n")[0] for stem, path in built_in(name).items()}
        lines = [f"- `{stem}`: {line[2:] * line.startswith('# ')}" for stem, line in firsts.items()]
        yield f"## {name.capitalize()}s\n\n" + "\n".join(lines)


def entries_of(kind: registry.Registry) -> Iterator[str]:
    shipped = {k: v for k, v in registry.entries(kind).items() if v.__module__.startswith("ltssl.")}
    taken = {name: {spelt(item) for item in parameters(entry).values()} for name, entry in shipped.items()}
    for place, (name, entry) in enumerate(shipped.items()):
        # To stay short, an entry builds on a parent, or on an earlier entry that takes many of its keys.
        related = [
            other
            for at, other in enumerate(shipped)
            if parameters(shipped[other]).keys() <= parameters(entry).keys()
            and (
                shipped[other] in getattr(entry, "__mro__", ())[1:]
                or (at < place and len(taken[other] & taken[name]) > 4 and not is_parent(entry, shipped))
            )
        ]
        base = max(related, key=lambda other: len(taken[other]), default="")
        listed = [f"those of `{base}`"] * bool(base) + keys(entry, taken.get(base, ()))
        yield f"- `{name}`: {summary(entry)}" + f" Keys: {', '.join(listed)}." * bool(listed)


def is_parent(entry: Any, shipped: dict[str, Any]) -> bool:
    return any(entry in getattr(other, "__mro__", ())[1:] for other in shipped.values())


def commands() -> Iterator[str]:
    yield "In a clone, each `tools/VERB.py` does what `ltssl VERB` does. A shared flag is described once."
    seen = set()
    (verbs,) = (action for action in parser()._actions if isinstance(action, argparse._SubParsersAction))
    for verb, own in verbs.choices.items():
        lines, repeated = [], []
        for action in own._actions[1:]:
            if action.help == argparse.SUPPRESS:
                continue
            name = (action.option_strings or [action.metavar or action.dest.upper()])[-1]
            offered = ", ".join(f"`{choice}`" for choice in action.choices or ())
            text = "; ".join(filter(None, [offered, (action.help or "") % vars(action)]))
            if not text or (name, text) in seen:
                repeated.append(f"`{name}`")
            else:
                lines.append(f"- `{name}`: {text}")
            seen.add((name, text))
        lines += [f"- {', '.join(repeated)}"] * bool(repeated)
        yield f"## `ltssl {verb}`\n\n{own.description}\n\n" + "\n".join(lines)


def call(name: str, function: Any) -> str:
    listed = [spelt(item) for item in inspect.signature(function).parameters.values() if item.name != "self"]
    return f"`{name}({', '.join(listed)})`"


def described(name: str, thing: Any) -> Iterator[str]:
    if not inspect.isclass(thing):
        yield f"- {call(name, thing)}: {summary(thing)}"
        return
    built = "__init__" in vars(thing) and thing not in PLAIN_SECTIONS.values()
    plain = not built or dataclasses.is_dataclass(thing) or getattr(thing, "_is_protocol", False)
    yield f"- {f'`{name}`' if plain else call(name, thing)}: {summary(thing)}"
    notes = comments(thing)
    fields = [field for field in inspect.get_annotations(thing) if not field.startswith("_")]
    fields += [field for field in vars(thing) if field in notes and field not in fields]
    if fields:
        yield "  - " + ", ".join(f"`{f}`" + (f" ({notes[f]})" if f in notes else "") for f in fields)
    for member, value in vars(thing).items():
        if not member.startswith("_") and isinstance(value, property) and summary(value):
            yield f"  - `{member}`: {summary(value)}"
        elif not member.startswith("_") and inspect.isfunction(value) and summary(value):
            yield f"  - {call(member, value)}: {summary(value)}"


def api() -> Iterator[str]:
    yield "For examples, see [Python](../guides/python.md) and [components](../guides/extending.md)."
    yield "In shapes, V is the number of views, b the images on this rank, and D the embedding's width."
    names = {"ltssl": ltssl.__all__} | {f"ltssl.{module}": text.split() for module, text in MORE_API.items()}
    for module, listed in names.items():
        things = {name: pkgutil.resolve_name(f"{module}:{name}") for name in listed}
        coded = {k: v for k, v in things.items() if inspect.isclass(v) or inspect.isfunction(v)}
        coded = {k: v for k, v in coded.items() if v.__module__.startswith("ltssl")}
        functions_first = sorted(coded, key=lambda name: name[0].isupper())
        lines = [line for name in functions_first for line in described(name, coded[name])]
        others = ", ".join(f"`{name}`" for name in things if name not in coded)
        yield f"## `{module}`\n\n" + "\n".join(lines + [f"- {others}"] * bool(others))


def pages() -> dict[Path, str]:
    parts = {
        "keys": ("Config keys", sections),
        "components": ("Components", components),
        "commands": ("Commands", commands),
        "api": ("Python API", api),
    }
    note = "<!-- Written by docs/reference/generate.py. Edit the docstrings. -->"
    texts = {name: "\n\n".join([f"# {title}", note, *write()]) for name, (title, write) in parts.items()}
    tidy = {name: re.sub(r"\n{3,}", "\n\n", re.sub(r":? +$", "", t, flags=re.M)) for name, t in texts.items()}
    return {HERE / f"{name}.md": text + "\n" for name, text in tidy.items()}


if __name__ == "__main__":
    for path, page in pages().items():
        path.write_text(page, encoding="utf-8")
