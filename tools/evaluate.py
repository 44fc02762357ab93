"""The same as `ltssl evaluate`."""

import sys

from ltssl.cli import main

if __name__ == "__main__":
    sys.exit(main(["evaluate", *sys.argv[1:]]))
