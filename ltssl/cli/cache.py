"""Show or clear the cache of features."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--clear", action="store_true", help="remove every cached feature")


def run(args: argparse.Namespace) -> None:
    from ltssl.data.roots import cache_folder
    from ltssl.evaluation.cache import shrink, size_limit, stored
    from ltssl.files import explaining_write

    folder, held = cache_folder("features"), f"{sum(stored().values()) / 1e6:,.1f} MB of features"
    if args.clear:
        with explaining_write(folder):
            shrink(0)
        print(f"Removed {held} from {folder}.")
    else:
        print(f"{folder} holds {held}. The limit, LTSSL_CACHE_GB, is {size_limit() / 1e9:g} GB.")
