"""The same as `ltssl train`."""

import sys

from ltssl.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
