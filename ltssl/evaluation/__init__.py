"""Measuring a backbone. See docs/guides/evaluation.md."""

from ltssl.evaluation import field  # noqa: F401
from ltssl.evaluation.features import Embedder, View
from ltssl.evaluation.protocols import PROTOCOLS, SECTIONS, Measurement, Subject, quick_knn

__all__ = ["PROTOCOLS", "SECTIONS", "Embedder", "Measurement", "Subject", "View", "quick_knn"]
