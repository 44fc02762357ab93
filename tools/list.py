"""The same as `ltssl list`."""

import sys

from ltssl.cli import main

if __name__ == "__main__":
    sys.exit(main(["list", *sys.argv[1:]]))
