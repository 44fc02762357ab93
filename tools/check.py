"""The same as `ltssl check`."""

import sys

from ltssl.cli import main

if __name__ == "__main__":
    sys.exit(main(["check", *sys.argv[1:]]))
