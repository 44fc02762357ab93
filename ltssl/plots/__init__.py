"""Figures from run folders. Imports no torch."""

from ltssl.plots.draw import KINDS, plot

__all__ = ["KINDS", "plot"]
