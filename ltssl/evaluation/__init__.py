"""Measuring a backbone. Importing this registers every protocol. See docs/guides/evaluation.md."""

from ltssl.evaluation import protocols  # noqa: F401
from ltssl.evaluation.features import Embedder, View
from ltssl.evaluation.protocol import (
    DEFAULT,
    Measurement,
    Protocol,
    measure,
    protocol_named,
    sections_of,
    settings_of,
    usual_sections,
)
from ltssl.evaluation.subject import Subject

__all__ = [
    "DEFAULT",
    "Embedder",
    "Measurement",
    "Protocol",
    "Subject",
    "View",
    "measure",
    "protocol_named",
    "sections_of",
    "settings_of",
    "usual_sections",
]
