"""Write a run's bare backbone as safetensors, with how to build it and to preprocess for it."""

import argparse
from pathlib import Path

from ltssl.cli.flags import add_imports_flag, add_overwrite_flag


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run_dir", type=Path, metavar="RUN_DIR")
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help="default: backbone.safetensors in the run's folder"
    )
    add_overwrite_flag(parser)
    add_imports_flag(parser)


def run(args: argparse.Namespace) -> None:
    from ltssl.exporting import export

    path = export(args.run_dir, args.out, overwrite=args.overwrite, custom_imports=args.custom_imports)
    print(f"Wrote {path}\nLoad it with: backbone, transform = ltssl.load_backbone({str(path)!r})")
