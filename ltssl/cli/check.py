"""Test that a method or plug-in keeps the contract."""

import argparse

from ltssl.cli.flags import add_imports_flag


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--method", default="simclr", metavar="NAME", help="default: %(default)s")
    parser.add_argument("--plugin", default="s2la", metavar="NAME", help="default: %(default)s")
    add_imports_flag(parser)


def run(args: argparse.Namespace) -> None:
    from ltssl.checks import check

    print("\n".join(check(args.method, args.plugin, custom_imports=args.custom_imports)))
