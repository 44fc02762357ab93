"""Many runs from one suite file. See docs/sweeps.md."""

from ltssl.sweeps.cell import Cell, Outcome
from ltssl.sweeps.pool import run_cells
from ltssl.sweeps.suite import Selection, read_suite

__all__ = ["Cell", "Outcome", "Selection", "read_suite", "run_cells"]
