"""The same as `ltssl train`."""

import sys

from ltssl.cli import main

if __name__ == "__main__":
    sys.argv.insert(1, "train")
    sys.exit(main())
