"""Write a backbone or a whole classifier as safetensors, with how to build it and to preprocess for it."""

import argparse
from pathlib import Path

from ltssl.cli.flags import add_options_flags, add_overwrite_flag, cfg_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run_dir", metavar="RUN_DIR", help="or a record, or a model as `evaluate` takes it")
    parser.add_argument(
        "--out",
        type=Path,
        metavar="FILE",
        help="default: backbone.safetensors or classifier.safetensors, in the run's folder",
    )
    parser.add_argument(
        "--classifier", action="store_true", help="with the scored classifier and class names"
    )
    parser.add_argument("--metric", help="the accuracy whose network to write, such as finetune")
    add_overwrite_flag(parser)
    add_options_flags(parser)


def run(args: argparse.Namespace) -> None:
    from ltssl.exporting import export

    given = {name: getattr(args, name) for name in ("classifier", "metric", "overwrite", "custom_imports")}
    path = export(args.run_dir, args.out, cfg_options=cfg_options(args), **given)
    call = "backbone, transform = ltssl.load_backbone"
    if args.classifier:
        call = "model, transform, class_names = ltssl.load_classifier"
    print(f"Wrote {path}\nLoad it with: {call}({str(path)!r})")
