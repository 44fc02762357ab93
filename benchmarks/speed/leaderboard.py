"""Time `ltssl leaderboard` on invented records, start-up included, and show how it scales.

python benchmarks/speed/leaderboard.py [--records 1000 10000] [--classes 100] [--formats md html]
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from ltssl.formats import accuracy_summary, make_record, write_record

METHODS = ("simclr", "focal", "sdclr", "bcl")
RATIOS = (100, 50, 10)
SEEDS = 5


def write_records(folder: Path, count: int, classes: int) -> None:
    """A sweep over learning rates, so that the tables grow with the number of records."""
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(classes), 30)
    thirds = [third.tolist() for third in np.array_split(np.arange(classes), 3)]
    groups = dict(zip(("many", "medium", "few"), thirds, strict=True))
    cells = itertools.product(range(1, count + 1), METHODS, (False, True), RATIOS, range(SEEDS))
    for index, (step, method, plugin, ratio, seed) in enumerate(itertools.islice(cells, count)):
        counts = (500 * float(ratio) ** -np.linspace(0, 1, classes)).astype(int)
        guesses = [np.where(rng.random(len(labels)) < 0.5, labels, 0) for _ in range(2)]
        linear, knn = (accuracy_summary(guess, labels, classes, groups) for guess in guesses)
        record = make_record(
            config={
                "name": method,
                "recipe": "invented",
                "seed": seed,
                "epochs": 1000,
                "batch_size": 512,
                "data": {"type": "invented", "imbalance_ratio": ratio, "profile": "exp", "split_seed": 0},
                "backbone": {"type": "resnet18", "checkpoint": None, "pretrained": False},
                "augment": {
                    "size": 32,
                    "area": [0.1, 1],
                    "jitter": [0.4, 0.4, 0.4, 0.1],
                    "flip": 0.5,
                    "grey": 0.2,
                },
                "method": {"type": method, "temperature": 0.2, "dim": 128},
                "plugins": {"s2la": {"tau": 0.05, "bins": 100, "start": 0.5}} if plugin else {},
                "optimizer": {"type": "SGD", "lr": step / 100, "momentum": 0.9, "weight_decay": 5e-4},
                "schedule": {"warmup": 0.01, "final_lr": 1e-6, "knee": 0.5 if plugin else None},
            },
            revisions={method: 1},
            uses_labels=False,
            data={
                "name": "invented",
                "fingerprints": {"train": str(ratio), "probe": "probe", "test": "test"},
                "sizes": {"train": counts.sum(), "probe": 50_000, "test": len(labels)},
                "class_names": [f"class {number}" for number in range(classes)],
                "class_counts": counts,
                "groups": groups,
                "decode": "none",
            },
            evaluator={"name": "probe", "revision": 1, "settings": {"epochs": 500, "k": 200}},
            metrics={"linear": linear, "knn": knn, "nmi": rng.random()},
            time={"train_seconds": 400 + rng.random(), "evaluate_seconds": 10},
            environment={"commit": None, "versions": {}, "hardware": "none", "precision": "fp32"},
        )
        write_record(record, folder / f"run{index}" / "result.json")


def measure(folder: Path, format: str) -> tuple[float, float]:
    """CPU seconds and wall seconds of one whole command."""
    code = "import sys; from ltssl.cli import main; sys.exit(main())"
    before, start = os.times(), time.perf_counter()
    command = [sys.executable, "-c", code, "leaderboard", str(folder), "--format", format]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    after, wall = os.times(), time.perf_counter() - start
    return after.children_user + after.children_system - before.children_user - before.children_system, wall


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--records", type=int, nargs="+", default=[1000, 10_000])
    parser.add_argument("--classes", type=int, default=100)
    parser.add_argument("--formats", nargs="+", default=["md", "csv", "latex", "html"])
    parser.add_argument("--repeats", type=int, default=3, help="the fastest one is reported")
    args = parser.parse_args()
    print("| Records | Format | CPU s | Wall s | CPU ms a record |\n|--:|---|--:|--:|--:|")
    for count in args.records:
        with tempfile.TemporaryDirectory() as folder:
            write_records(Path(folder), count, args.classes)
            for format in args.formats:
                cpu, wall = min(measure(Path(folder), format) for _ in range(args.repeats))
                print(
                    f"| {count:,} | {format} | {cpu:.2f} | {wall:.2f} | {1000 * cpu / count:.2f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
