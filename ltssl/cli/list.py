"""Show the benchmarks, configs, suites, methods, plug-ins, data sets, backbones, protocols and rules."""

import argparse
import sys
from pathlib import Path

from ltssl.catalog import PACKAGES, built_in, docstrings
from ltssl.cli.flags import add_imports_flag
from ltssl.installed import entry_points

_KINDS = ("benchmarks", "configs", "recipes", "suites", *PACKAGES)
_SPELLED = {
    "METHOD[_PLUGIN]_RECIPE": "Any of the parts below, as in simclr_s2la_cifar100_lt.",
    "RECIPE": "SimCLR, or the method that the recipe chooses.",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", nargs="?", choices=_KINDS, help="default: all")
    add_imports_flag(parser)


def _comment(path: Path) -> str:
    first = path.read_text(encoding="utf-8").partition("\n")[0]
    return first.removeprefix("# ") if first.startswith("# ") else ""


def _registered(kind: str) -> dict[str, str]:
    from ltssl import registry

    known = registry.EVALUATORS if kind == "protocols" else getattr(registry, kind.upper())
    return {name: entry.__doc__ or "" for name, entry in registry.entries(known).items()}


def _benchmarks() -> dict[str, str]:
    from ltssl.leaderboard.benchmarks import built_in_benchmarks

    return {name: f"{one.title}. {one.question}" for name, one in built_in_benchmarks().items()}


def run(args: argparse.Namespace) -> None:
    outside = (args.custom_imports or entry_points()) and args.kind in (None, *PACKAGES)
    if outside:
        from ltssl.config import import_custom
        from ltssl.registry import broken_packages

        import_custom(args.custom_imports)
        for problem in broken_packages():
            print(f"Warning: {problem}", file=sys.stderr)
    for kind in [args.kind] if args.kind else _KINDS:
        if kind in PACKAGES:
            docs = _registered(kind) if outside else docstrings(kind)
        elif kind == "benchmarks":
            docs = _benchmarks()
        else:
            docs = {name: _comment(path) for name, path in built_in(kind.removesuffix("s")).items()}
        print(f"{kind.capitalize()}:")
        if kind == "configs":
            docs = _SPELLED | docs
        for name, doc in docs.items():
            print(f"  {name:<{max(map(len, docs))}}  {doc.strip().partition(chr(10))[0]}".rstrip())
