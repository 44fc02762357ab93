"""Choosing images to label. Importing this registers every rule. See docs/guides/labelling.md."""

from ltssl.selection import rules  # noqa: F401
from ltssl.selection.choosing import DEFAULT, Pool, select

__all__ = ["DEFAULT", "Pool", "select"]
