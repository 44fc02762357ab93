"""Reading results from Python. Imports no torch."""

from ltssl.formats import load_results, read_history, read_record

__all__ = ["load_results", "read_history", "read_record"]
