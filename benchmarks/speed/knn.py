"""Time and extra memory of kNN with each engine, on random features. See docs/benchmarks/speed.md."""

import argparse
import re
import time
from pathlib import Path

import torch

from ltssl.device import Placement
from ltssl.device.cards import choose_device
from ltssl.device.environment import hardware
from ltssl.evaluation.protocols.knn import Knn, knn_predict

CLASSES, WIDTH = 100, 512


def megabytes(field: str) -> float:
    """Of this process's resident memory: VmRSS now, VmHWM at its peak."""
    return int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


def features(count: int, centres: torch.Tensor) -> torch.Tensor:
    points = torch.randn(count, WIDTH)
    points.view(-1, CLASSES, WIDTH).add_(centres)
    return points


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--banks", type=int, nargs="+", default=[50_000, 500_000], help="multiples of 100")
    parser.add_argument("--queries", type=int, default=10_000, help="a multiple of 100")
    args, device = parser.parse_args(), choose_device("auto")
    torch.manual_seed(0)
    centres = 0.15 * torch.randn(CLASSES, WIDTH)
    queries = features(args.queries, centres)
    knn_predict(queries[:200], torch.arange(200) % 2, queries[:200], 2, Knn())  # loads the libraries
    print("| Bank | Its MB | Engine | Seconds | Extra MB | Equal predictions |\n" + "|---" * 6 + "|")
    for count in args.banks:
        bank, labels, predictions = features(count, centres), torch.arange(count) % CLASSES, []
        for engine in ("faiss", "torch"):
            Path("/proc/self/clear_refs").write_text("5")  # resets the peak
            before, started = megabytes("VmRSS"), time.perf_counter()
            placement = Placement(device, knn_engine=engine)
            predictions.append(knn_predict(bank, labels, queries, CLASSES, Knn(), placement))
            seconds, extra = time.perf_counter() - started, megabytes("VmHWM") - before
            equal = int((predictions[-1] == predictions[0]).sum())
            print(
                f"| {count:,} | {bank.nbytes / 1e6:,.0f} | {engine} | {seconds:.1f} | {extra:.0f} "
                f"| {equal:,} of {len(queries):,} |"
            )
    print(f"\n{hardware(device)}; torch {torch.__version__}.")


if __name__ == "__main__":
    main()
