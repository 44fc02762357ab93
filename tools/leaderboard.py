"""The same as `ltssl leaderboard`."""

import sys

from ltssl.cli import main

if __name__ == "__main__":
    sys.exit(main(["leaderboard", *sys.argv[1:]]))
