"""Data sets, long-tailed splits, and sources of uint8 batches. Importing this registers every data set."""

from ltssl.data import datasets  # noqa: F401
from ltssl.data.image_set import ArraySet, Crop, ImageSet, Source
from ltssl.data.pool import open_images
from ltssl.data.reporting import Report, report
from ltssl.data.splits import Splits

__all__ = [
    "ArraySet",
    "Crop",
    "ImageSet",
    "Report",
    "Source",
    "Splits",
    "open_images",
    "report",
]
