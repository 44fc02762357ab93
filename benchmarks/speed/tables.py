"""Seconds and memory to read a folder with a table of ROWS rows: python benchmarks/speed/tables.py ROWS

Each patient has a folder of five tiny images, 0.png to 4.png, so file names repeat. The table has Windows
paths, a patient for every image and a label for a quarter. The second start finds the digests cached.
"""

import io
import os
import resource
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image

from ltssl.data.loading import load_splits


def make(root: Path, rows: int) -> None:
    Image.new("RGB", (1, 1)).save(image := io.BytesIO(), "PNG")
    with (root / "labels.csv").open("w") as table:
        table.write("path,label,patient_id\n")
        for row in range(rows):
            patient, shot = divmod(row, 5)
            (folder := root / f"scans/p{patient}").mkdir(parents=True, exist_ok=True)
            (folder / f"{shot}.png").write_bytes(image.getvalue() + b"%d" % row)
            label = f"class {(patient % 4096 + 1).bit_length()}" * (row % 4 == 0)
            table.write(f"D:\\study\\scans\\p{patient}\\{shot}.png,{label},P{patient}\n")


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["LTSSL_CACHE"] = f"{scratch}/cache"
        (root := Path(scratch, "study")).mkdir()
        make(root, int(sys.argv[1]))
        imports = peak_megabytes()
        for start in ("first", "second"):
            wall, cpu = time.perf_counter(), time.process_time()
            sizes = load_splits({"type": "folder", "root": str(root)}).describe()["sizes"]
            print(
                f"{start} start: {time.perf_counter() - wall:.1f} s, {time.process_time() - cpu:.1f} CPU s, "
                f"{peak_megabytes() - imports:.0f} MB beyond the imports' {imports:.0f}, {sizes}"
            )
