"""Trains only the shared start of a suite's first seed, so that gpu.py can finish its cells one by one."""

import json
import sys

from ltssl.config import Overrides
from ltssl.data.loading import load_splits
from ltssl.runs.shared_start import train_together
from ltssl.sweeps import Selection, read_suite

if __name__ == "__main__":
    case = json.loads(sys.argv[1])
    overrides = Overrides(case["data_root"], options=case["options"])
    cell = read_suite(case["suite"], case["work_dir"], overrides, Selection(seeds=[0]))[0]
    train_together(cell.siblings, load_splits, wait=True)
