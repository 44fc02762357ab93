"""The same as `ltssl toy`."""

import sys

from ltssl.cli import main

if __name__ == "__main__":
    sys.exit(main(["toy", *sys.argv[1:]]))
