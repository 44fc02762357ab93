"""Tiny data sets on disk, in each layout that users have.

Every builder takes `jpegs`, files to copy in turn; without them it paints images coloured by class.
"""

import colorsys
import io
import itertools
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

# Layout: (the root to pass, the folder of train, the folder of val, whether val is flat).
_KAGGLE = "ILSVRC/Data/CLS-LOC"
IMAGENET_LAYOUTS = {
    "class_folders": ("", "train", "val", False),
    "flat_val": ("", "train", "val", True),
    "kaggle": ("", f"{_KAGGLE}/train", f"{_KAGGLE}/val", True),
    "kaggle_ilsvrc": ("ILSVRC", f"{_KAGGLE}/train", f"{_KAGGLE}/val", True),
    "kaggle_data": ("ILSVRC/Data", f"{_KAGGLE}/train", f"{_KAGGLE}/val", True),
    "kaggle_cls_loc": (_KAGGLE, f"{_KAGGLE}/train", f"{_KAGGLE}/val", True),
}
PLACES_LAYOUTS = {
    "easy": ("", "places365_standard/train", "places365_standard/val", False),
    "easy_inside": ("places365_standard", "places365_standard/train", "places365_standard/val", False),
    "data_256": ("", "data_256", "val_256", True),
    "torchvision": ("", "data_256_standard", "val_256", True),
    "data_large": ("", "data_large", "val_large", True),
}
FOLDER_LAYOUTS = ("train_val", "train_test", "classes", "flat", "parquet")
PLACES_CLASSES = ("airfield", "desert-sand", "desert_road", "field-wild", "field_road", "zen_garden")
COUNTS = (8, 5, 3, 2)


@dataclass(frozen=True)
class Tree:
    root: Path
    lists: dict  # Role (train, probe, test) to path.
    class_names: list

    @property
    def options(self):
        """The data set's arguments."""
        return {"root": str(self.root)} | {f"{role}_list": str(path) for role, path in self.lists.items()}

    @property
    def cli(self):
        """The same as command-line arguments; more `key=value` pairs may follow."""
        pairs = [f"data.{role}_list={path}" for role, path in self.lists.items()]
        return ["--data-root", str(self.root), *(["--cfg-options", *pairs] if pairs else [])]


def colour(label):
    return np.array(colorsys.hsv_to_rgb(label * 0.381966 % 1, 0.8, 0.8)) * 255


def paint(label, serial, size=(56, 44), format="JPEG"):
    """An encoded image: the class's colour under a smooth pattern of its own."""
    pattern = np.random.default_rng([label, serial]).normal(0, 12, (4, 4, 3))
    small = Image.fromarray((colour(label) + pattern - pattern.mean((0, 1))).clip(0, 255).astype(np.uint8))
    encoded = io.BytesIO()
    small.resize(size, Image.Resampling.BILINEAR).save(encoded, format)
    return encoded.getvalue()


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def imagenet(folder, layout="class_folders", counts=COUNTS, jpegs=None, probe=2, test=2):
    """ImageNet with `counts` training, `probe` probe and `test` test images a class, and the three lists."""
    classes = [f"n{1440764 + label:08d}" for label in range(len(counts))]
    files = "{owner}_{row}.JPEG", "ILSVRC2012_val_{serial:08d}.JPEG"
    sizes = counts, probe, test
    return _listed(Path(folder), IMAGENET_LAYOUTS[layout], classes, files, sizes, jpegs, renumbered=False)


def places(folder, layout="easy", counts=COUNTS, jpegs=None, probe=2, test=2):
    """The same for Places. As in the real lists, probe and test number the classes unlike train."""
    classes = list(PLACES_CLASSES[: len(counts)])
    files = "{row:08d}.jpg", "Places365_val_{serial:08d}.jpg"
    sizes = counts, probe, test
    return _listed(Path(folder), PLACES_LAYOUTS[layout], classes, files, sizes, jpegs, renumbered=True)


def folder(root, layout="train_val", counts=COUNTS, jpegs=None, test=2):
    """A user's own images, in one of `FOLDER_LAYOUTS`."""
    root, image = Path(root), _images(jpegs)
    classes = [f"class {label:02d}" for label in range(len(counts))]
    train = [(label, image(label)) for label, count in enumerate(counts) for _ in range(count)]
    held_out = [(label, image(label)) for label in range(len(counts)) for _ in range(test)]
    if layout == "parquet":
        parquet(root / "data/train-00000-of-00001.parquet", train, classes)
        parquet(root / "data/test-00000-of-00001.parquet", held_out, classes)
        return Tree(root, {}, classes)
    parts = {
        "train_val": {"train": train, "val": held_out},
        "train_test": {"train": train, "test": held_out},
        "classes": {"": train},
        "flat": {"": train},
    }[layout]
    for part, samples in parts.items():
        for row, (label, content) in enumerate(samples):
            write(root / part / ("" if layout == "flat" else classes[label]) / f"{row:04d}.jpg", content)
    return Tree(root, {}, [] if layout == "flat" else classes)


def parquet(path, samples, class_names=None, image="image", label="label"):
    """Write (label, encoded image) pairs as Hugging Face does. `label=None` leaves the labels out."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    columns = {image: [{"bytes": content, "path": f"{row}.jpg"} for row, (_, content) in enumerate(samples)]}
    if label:
        columns[label] = [value for value, _ in samples]
    features = {image: {"_type": "Image"}, label: {"names": class_names, "_type": "ClassLabel"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})} if class_names else None
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns, metadata=metadata), path, row_group_size=7)
    return path


def _images(jpegs):
    serials = itertools.count()
    if jpegs:
        return lambda label: Path(jpegs[next(serials) % len(jpegs)]).read_bytes()
    return lambda label: paint(label, next(serials))


def _listed(top, layout, classes, files, sizes, jpegs, renumbered):
    root, train_folder, val_folder, flat = layout
    counts, probe, test = sizes
    image, lines = _images(jpegs), {"train": [], "probe": [], "test": []}
    others = sorted(classes, key=lambda name: name.replace("-", "~")) if renumbered else classes
    for label, (owner, count) in enumerate(zip(classes, counts, strict=True)):
        lettered = f"{owner[0]}/{owner.replace('-', '/')}"
        home = top / train_folder / (lettered if train_folder.startswith("data_") else owner)
        for row in range(count + probe):
            name = files[0].format(owner=owner, row=row)
            write(home / name, image(label))
            role, number = ("train", label) if row < count else ("probe", others.index(owner))
            lines[role].append(f"train/{owner}/{name} {number}\n")
        for row in range(test):
            name = files[1].format(serial=label * test + row)
            write(top / val_folder / ("" if flat else owner) / name, image(label))
            lines["test"].append(f"val/{owner}/{name} {others.index(owner)}\n")
    lists = {role: write(top / f"lists/{role}.txt", "".join(text).encode()) for role, text in lines.items()}
    return Tree(top / root, lists, classes)
