"""The same as `ltssl export`."""

import sys

from ltssl.cli import main

if __name__ == "__main__":
    sys.exit(main(["export", *sys.argv[1:]]))
