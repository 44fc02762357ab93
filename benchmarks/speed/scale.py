"""How start-up, a probe epoch and kNN grow from a tenth of iNaturalist's size to all of it.

The files are empty and the features random. Each size runs in a process of its own, and times are CPU time.
"""

import argparse
import json
import multiprocessing
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import torch

from ltssl.data.loading import load_splits
from ltssl.data.reporting import overview
from ltssl.device import Placement
from ltssl.evaluation.protocols.knn import Knn, knn_predict
from ltssl.evaluation.protocols.probe import Probe, fit_linear

CLASSES, SIZES, QUERIES = 8142, (44_000, 437_513), 1000


def write_part(root: Path, part: str, rows: int) -> None:
    names = [f"train_val2018/Aves/{row % CLASSES}/{part}{row:027d}.jpg" for row in range(rows)]
    for row, name in enumerate(names):
        if row < CLASSES:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    images = [{"id": row, "file_name": name} for row, name in enumerate(names)]
    notes = [{"image_id": row, "category_id": row % CLASSES} for row in range(rows)]
    (root / f"{part}2018.json").write_text(json.dumps({"images": images, "annotations": notes}))


def measure(root: Path, width: int) -> dict[str, float]:
    found: dict[str, float] = {}

    def timed(name: str, work: Callable[[], Any]) -> Any:
        started = time.process_time()
        result = work()
        found[name] = time.process_time() - started
        return result

    def start() -> torch.Tensor:
        splits = load_splits({"type": "inaturalist2018", "root": str(root)})
        splits.describe()
        overview(splits)
        return torch.as_tensor(splits.train.labels)

    imports = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    labels = timed("Start-up s", start)
    features = torch.randn(len(labels), width)
    timed("Probe epoch s", lambda: fit_linear(features, labels, CLASSES, Probe(epochs=1), Placement()))
    timed("kNN s", lambda: knn_predict(features, labels, torch.randn(QUERIES, width), CLASSES, Knn()))
    return found | {
        "Peak MB above imports": (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - imports) / 1000
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--width", type=int, default=128, help="of the features; default: %(default)s")
    width, results = parser.parse_args().width, []
    for rows in SIZES:
        with (
            tempfile.TemporaryDirectory() as root,
            ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as process,
        ):
            process.submit(int).result()  # started now, it inherits none of the memory that writing takes
            write_part(Path(root), "train", rows)
            write_part(Path(root), "val", 3 * CLASSES)
            results.append(process.submit(measure, Path(root), width).result())
    print(f"| Quantity | {SIZES[0]:,} rows | {SIZES[1]:,} rows | Ratio |\n|---|---|---|---|")
    for name, small in results[0].items():
        print(f"| {name} | {small:,.1f} | {results[1][name]:,.1f} | {results[1][name] / small:.1f}x |")


if __name__ == "__main__":
    main()
