"""Peak memory and time of rwSAM's density weights, on random features of ImageNet-LT's size (Linux).

`kde_weights` makes two passes over the rows, block by block. With `--blocks N` each pass stops after N
blocks. Each block still meets every point, so the peak is that of the whole job.
"""

import argparse
import resource
import time
from unittest.mock import patch

import torch

from ltssl.ops import density


def measure(rows: int, width: int, blocks: int | None) -> tuple[int, float, float]:
    """Rows weighted, seconds, and the process's peak gigabytes, features and imports included."""
    features = torch.randn(rows, width, generator=torch.Generator().manual_seed(0))
    every = density.row_blocks
    with patch.object(density, "row_blocks", lambda count, block: every(count, block)[:blocks]):
        started = time.perf_counter()
        weights = density.kde_weights(features, alpha=0.5)
        seconds = time.perf_counter() - started
    return len(weights), seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=115_846)
    parser.add_argument("--width", type=int, default=2048)
    parser.add_argument("--blocks", type=int, help="row blocks to run in each pass; all by default")
    args = parser.parse_args()
    if min(args.rows, args.width) < 1 or (args.blocks is not None and args.blocks < 1):
        parser.error("--rows, --width and --blocks must be 1 or more")
    done, seconds, peak = measure(args.rows, args.width, args.blocks)
    print("| Features | Rows weighted | Threads | Seconds | Peak GB |")
    print("|---|---|---|---|---|")
    size = f"{args.rows:,} × {args.width:,}"
    print(f"| {size} | {done:,} | {torch.get_num_threads()} | {seconds:.1f} | {peak:.2f} |")


if __name__ == "__main__":
    main()
