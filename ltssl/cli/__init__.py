"""The `ltssl` command. Each verb is a module with `add_arguments` and `run`, which imports torch late."""

import argparse
import importlib
import io
import os
import signal
import sys
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

from ltssl.cli.allocator import restart_tuned
from ltssl.errors import Interrupted, UserError

VERBS = (
    "train",
    "evaluate",
    "select",
    "sweep",
    "predict",
    "report",
    "leaderboard",
    "plot",
    "share",
    "export",
    "check-data",
    "check",
    "cache",
    "list",
    "toy",
)


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(
        "ltssl",
        description="Self-supervised learning on long-tailed images.",
        epilog="Try: ltssl train simclr_digits_lt",
    )
    root.add_argument("--version", action="version", version=f"ltssl {metadata.version('ltssl')}")
    verbs = root.add_subparsers(required=True, metavar="VERB")
    for verb in VERBS:
        module = importlib.import_module(f"ltssl.cli.{verb.replace('-', '_')}")
        own = verbs.add_parser(verb, help=module.__doc__, description=module.__doc__, allow_abbrev=False)
        module.add_arguments(own)
        own.set_defaults(run=module.run)
    return root


def main(arguments: Sequence[str] | None = None) -> int:
    """The exit status: 1 for a mistake, 2 for a wrong flag, 128 plus its number for a signal."""
    if arguments is None and sys.argv[1:2] in (["train"], ["sweep"]):
        restart_tuned()
    args = parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):  # an ASCII terminal must survive a class called café
        sys.stdout.reconfigure(errors="backslashreplace")
    for name, value in vars(args).items():  # a shell leaves the ~ of --out=~/file alone
        if isinstance(value, Path):
            setattr(args, name, value.expanduser())
    try:
        args.run(args)
        sys.stdout.flush()
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    except Interrupted as stop:
        print(stop, file=sys.stderr)
        return 128 + stop.signal_number
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr)
        return 128 + signal.SIGINT
    except BrokenPipeError:  # as in `ltssl list | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    return 0
