"""Start-up time and memory of `imagenet_lt` against the length of its training list (Linux).

Start-up is reading the list, checking that every file exists, and fingerprinting. The files are real but
empty, in a temporary folder: the largest run needs 1.2 million inodes there.
"""

import argparse
import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path

from ltssl.data.datasets.imagenet_places import ImageNetLT
from ltssl.data.streaming.streamed_set import StreamedSet
from ltssl.data.streaming.workers import Workers

CLASSES = 1000


def megabytes(file: str, field: str) -> float:
    lines = Path("/proc/self", file).read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:")) * 1024 / 1e6


def grow(root: Path, start: int, stop: int) -> None:
    """Add rows to the list, and their files."""
    with (root / "train.txt").open("a") as listing:
        for row in range(start, stop):
            owner = f"n{row % CLASSES:08d}"
            name = f"train/{owner}/{owner}_{row // CLASSES}.JPEG"
            if row < CLASSES:
                (root / name).parent.mkdir(parents=True)
            os.close(os.open(f"{root}/{name}", os.O_CREAT))
            listing.write(f"{name} {row % CLASSES}\n")


def measure(root: Path) -> tuple[float, float, float, float]:
    """CPU seconds, peak and kept megabytes, and those a worker copies by looking up every row."""
    multiprocessing.set_start_method("fork", force=True)
    train, other = str(root / "train.txt"), str(root / "other.txt")
    Path("/proc/self/clear_refs").write_text("5")  # Forget the peak that imports reached.
    before, started = megabytes("status", "VmRSS"), time.process_time()
    splits = ImageNetLT(str(root), train_list=train, probe_list=other, test_list=other).load()
    splits.describe()
    seconds = time.process_time() - started
    peak, kept = (megabytes("status", field) - before for field in ("VmHWM", "VmRSS"))
    images = splits.train
    assert isinstance(images, StreamedSet)

    def visit(count: int) -> float:
        for row in images.rows[:count]:
            images.store.where(row)
        return megabytes("smaps_rollup", "Private_Dirty")

    with closing(Workers(visit, 1)) as workers:
        idle, busy = workers.map([1, len(images)])
    return seconds, peak, kept, busy - idle


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[115_846, 1_200_000])
    sizes = sorted(parser.parse_args().rows)
    print("| Rows | CPU seconds | Microseconds a row | Peak MB | Kept MB | MB copied by a worker |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        (root / "other.txt").write_text("train/n00000000/n00000000_0.JPEG 0\n")
        for done, rows in zip([0, *sizes], sizes, strict=False):
            grow(root, done, rows)
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                seconds, peak, kept, copied = fresh.submit(measure, root).result()
            cost = f"{seconds:.1f} | {seconds / rows * 1e6:.1f}"
            print(f"| {rows:,} | {cost} | {peak:.0f} | {kept:.0f} | {copied:.1f} |", flush=True)


if __name__ == "__main__":
    main()
