"""The same as `ltssl share`."""

import sys

from ltssl.cli import main

if __name__ == "__main__":
    sys.exit(main(["share", *sys.argv[1:]]))
