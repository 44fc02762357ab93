"""Label a folder of images with the classifier that an evaluation scored."""

import argparse
from pathlib import Path

from ltssl.cli.flags import add_imports_flag, add_overwrite_flag, cfg_options, show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source", metavar="RUN_DIR", help="or a record, an evaluated model, or an export with a classifier"
    )
    parser.add_argument("--images", type=Path, required=True, metavar="DIR", help="or one image, or a list")
    parser.add_argument(
        "--out", type=Path, default=Path("predictions.csv"), metavar="FILE", help="default: predictions.csv"
    )
    parser.add_argument("--top", type=int, default=1, metavar="K", help="give the K likeliest classes")
    parser.add_argument("--metric", help="the accuracy whose classifier to use; default: the record's first")
    parser.add_argument(
        "--cfg-options",
        nargs="+",
        action="extend",
        default=[],
        metavar="KEY=VALUE",
        help="set data.bit_depth or keys of runtime",
    )
    add_overwrite_flag(parser)
    add_imports_flag(parser)


def run(args: argparse.Namespace) -> None:
    from ltssl.leaderboard.outputs.grid import printable
    from ltssl.predicting import predict

    given = {name: getattr(args, name) for name in ("top", "metric", "overwrite", "custom_imports")}
    table = predict(args.source, args.images, args.out, cfg_options=cfg_options(args), **given)
    called, expected = table["label"].value_counts(), table.attrs["expected"]
    show(" Expected  As label  Class")
    for name in sorted(expected, key=expected.get, reverse=True):
        show(f"{expected[name]:9,.1f} {called.get(name, 0):9,}  {printable(name)}")
    show("To count a class, take Expected, the sum of its probabilities.")
    show(printable(table.attrs["supposes"]))
    show(f"Wrote {args.out}: {len(table):,} {'image' if len(table) == 1 else 'images'}.")
