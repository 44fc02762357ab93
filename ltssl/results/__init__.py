"""Records of evaluated runs, and the tables made from them. Imports no torch."""

from ltssl.results.stored.accuracy import accuracy_summary
from ltssl.results.stored.gap import gap_record
from ltssl.results.stored.history import read_history, write_history
from ltssl.results.stored.loading import load_results
from ltssl.results.stored.nested import differences
from ltssl.results.stored.record import Record, make_record, read_record, record_name, write_record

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
