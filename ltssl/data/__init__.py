"""Data sets, long-tailed splits, and sources of uint8 batches. Importing this registers every data set."""

from ltssl.data import cifar, digits, folder, listed, transfer  # noqa: F401
from ltssl.data.check import Report, draw_histogram, report
from ltssl.data.sets import ArraySet, Crop, ImageSet, Source
from ltssl.data.splits import Splits

__all__ = ["ArraySet", "Crop", "ImageSet", "Report", "Source", "Splits", "draw_histogram", "report"]
