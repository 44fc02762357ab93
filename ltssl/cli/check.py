"""Test that a method or plug-in keeps the contract."""

import argparse

from ltssl.cli.flags import add_options_flags, cfg_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--method", default="simclr", metavar="NAME", help="default: %(default)s")
    parser.add_argument("--plugin", default="s2la", metavar="NAME", help="default: %(default)s")
    parser.add_argument("--backbone", metavar="NAME", help="default: a tiny one of the method's preset")
    add_options_flags(parser)


def run(args: argparse.Namespace) -> None:
    from ltssl.checks import check

    given = {"cfg_options": cfg_options(args), "custom_imports": args.custom_imports}
    print("\n".join(check(args.method, args.plugin, backbone=args.backbone, **given)))
