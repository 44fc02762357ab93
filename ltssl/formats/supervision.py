"""Whether labels went into a result."""

from collections.abc import Mapping
from typing import Any

from ltssl.formats.hashes import WEIGHTS


def starts_from_weights(config: Mapping[str, Any]) -> bool:
    return any(config["backbone"].get(key) for key in WEIGHTS)


def may_use_labels(record: Mapping[str, Any]) -> bool:
    """Weights from elsewhere count as trained with labels, unless the record says otherwise.

    `uses_labels` covers them, but not in records from before it did.
    """
    warm = record["config"]["epochs"] and starts_from_weights(record["config"])
    return bool(record["uses_labels"] or (warm and not record.get("label_free_weights")))
