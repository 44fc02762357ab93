"""Seconds and peak memory to choose 1,000 of many features.

python benchmarks/speed/selecting.py [ROWS] [RULE]
"""

import resource
import sys
import time

import numpy as np

from ltssl.selection import DEFAULT, select

WIDTH, CLASSES = 384, 100

if __name__ == "__main__":
    rows, rng = int(sys.argv[1]) if sys.argv[1:] else 200_000, np.random.default_rng(0)
    shares = 100.0 ** -np.linspace(0, 1, CLASSES)
    labels = rng.choice(CLASSES, rows, p=shares / shares.sum())
    features = rng.standard_normal((CLASSES, WIDTH), np.float32)[labels]
    features += 1.3 * rng.standard_normal(features.shape, np.float32)
    started = time.perf_counter()
    chosen = select(features, 1000, rule=sys.argv[2] if sys.argv[2:] else DEFAULT)
    seconds, peak = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{rows:,} rows: {seconds:.1f} s, {peak:.2f} GB in all, {len(set(labels[chosen]))} classes found")
