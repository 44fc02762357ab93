"""The same as `ltssl sweep`."""

import sys

from ltssl.cli import main

if __name__ == "__main__":
    sys.argv.insert(1, "sweep")
    sys.exit(main())
