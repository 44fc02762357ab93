"""The same as `ltssl plot`."""

import sys

from ltssl.cli import main

if __name__ == "__main__":
    sys.exit(main(["plot", *sys.argv[1:]]))
