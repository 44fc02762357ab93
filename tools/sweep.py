"""The same as `ltssl sweep`."""

import sys

from ltssl.cli import main

if __name__ == "__main__":
    sys.exit(main(["sweep", *sys.argv[1:]]))
