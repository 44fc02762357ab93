"""One file a rule. A rule takes a `Pool` and a count, and gives that many open rows, best first."""

from ltssl.registry import import_siblings

import_siblings(__name__, __path__)
