"""The same as `ltssl check-data`."""

import sys

from ltssl.cli import main

if __name__ == "__main__":
    sys.exit(main(["check-data", *sys.argv[1:]]))
