"""The files that ltssl stores. Imports no torch."""

from ltssl.formats.accuracy import accuracy_summary
from ltssl.formats.gap import gap_record
from ltssl.formats.history import read_history, write_history
from ltssl.formats.loading import load_results
from ltssl.formats.nested import differences
from ltssl.formats.record import Record, make_record, read_record, record_name, write_record

__all__ = [
    "Record",
    "accuracy_summary",
    "differences",
    "gap_record",
    "load_results",
    "make_record",
    "read_history",
    "read_record",
    "record_name",
    "write_history",
    "write_record",
]
