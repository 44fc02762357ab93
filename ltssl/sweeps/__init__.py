"""Many runs from one suite file. See docs/guides/sweeps.md."""

from ltssl.sweeps.cell import Cell, Outcome
from ltssl.sweeps.suite import Selection, read_suite
from ltssl.sweeps.workers import run_cells

__all__ = ["Cell", "Outcome", "Selection", "read_suite", "run_cells"]
