"""Files that nobody named: which may hold labels or a split, and which must not go unused."""

import os
import re
from pathlib import Path

from ltssl.data.readers.image_files import IMAGE_EXTENSIONS
from ltssl.data.readers.paths import Finder
from ltssl.data.readers.sheets import CONTAINERS, SUFFIXES, WORKBOOKS, opened_text, suffix_of
from ltssl.data.readers.table import Reading
from ltssl.data.readers.words import HELD_OUT, split_of, split_of_path, words
from ltssl.errors import UserError

_LABEL_WORDS = {"label", "labels", "annotation", "annotations", "annos", "metadata", "truth", "groundtruth"}
_SPLIT_WORDS = {"split", "splits", "partition", "folds"}
_OUTPUT_WORDS = {"submission", "readme", "prediction", "predictions"}
_MENTION = re.compile(rf"\.(?:{IMAGE_EXTENSIONS})\b", re.IGNORECASE)
_NAME = re.compile(r"(?<![\w.-])(?![0-9.-]+(?![\w.-]))[\w.-]+")  # a word that is no number
_WIDEST = 500  # a table with more columns and no image's name holds pixels or features
_START = 1 << 16


def candidates(finder: Finder, others: list[str], reading: Reading) -> list[str]:
    """Those of the files `others` whose names allow that they are about the images."""
    names = [
        name
        for name in others
        if suffix_of(name.removesuffix(".zip")) in SUFFIXES or Path(name).name.lower() in _LABEL_WORDS
    ]
    names = [name for name in names if not _OUTPUT_WORDS & set(words(name))]
    if reading.literal:
        names = [name for name in names if Path(name).stem.lower() == "metadata"]
    captions = {Path(path).stem for path in finder.images} if len(names) > 20 else set()
    return [name for name in names if reading.find_lists and Path(name).stem not in captions]


def is_test(file: Path, finder: Finder, reading: Reading) -> bool:
    """Whether `file` may be the test split that is still wanted."""
    wanted = "test" not in reading.lists and reading.test_part is not False
    return wanted and split_of_path(os.path.relpath(file, finder.root)) in HELD_OUT


class Glance:
    """What a file's name and its start show. If it is `suspect`, a fault in it is an error."""

    def __init__(self, file: Path, finder: Finder) -> None:
        suffix, self.stem = suffix_of(file.name), file.name.partition(".")[0]
        self.of_split = bool(split_of(self.stem) or _SPLIT_WORDS & set(words(self.stem)))
        self.telling = self.of_split or bool(_LABEL_WORDS & set(words(self.stem)))
        tabular = suffix not in (".txt", ".json", ".mat", *CONTAINERS)
        try:
            start = _start(file, suffix in CONTAINERS)
            ours = len(set(filter(finder.knows, _NAME.findall(start)[:200]))) > 2
            mentions = len(_MENTION.findall(start)) > 2
            tabular &= ours or start.partition("\n")[0].count(",") < _WIDEST
        except UserError:
            ours, mentions = False, suffix != ".parquet"
        self.worth_reading = self.telling or tabular or mentions or ours
        self.lists_images = mentions and (self.telling or tabular)
        self.suspect = (
            self.lists_images
            or (ours and (self.telling or tabular or (mentions and suffix == ".json")))
            or (tabular and self.stem.lower() == "metadata")
        )


def _start(file: Path, binary: bool) -> str:
    with opened_text(file, errors="replace" if binary else "strict") as text:
        return text.read(_START)


def check_unused(
    unused: dict[Path, UserError | None],
    finder: Finder,
    reading: Reading,
    labelled: bool,
    divided: bool,
    alone: bool,
) -> None:
    """Each of the `unused` files comes with its fault, if it was taken for labels and could not be read.

    Other files may have `labelled` and `divided` the images. If `alone`, no other file is in use.
    """
    labelled = labelled or bool(reading.class_level) or reading.label_column is False
    divided = divided or reading.test_part is not None or reading.split_column is False
    for file, fault in unused.items():
        glance = Glance(file, finder)
        wanted = glance.of_split and not divided
        if "train" in reading.lists and not (wanted or (fault and is_test(file, finder, reading))):
            continue
        if fault is None and glance.telling and not reading.literal and (wanted or not labelled):
            fault = _untied(file, finder, glance)
        twice = suffix_of(file.name) in (*WORKBOOKS, *CONTAINERS, ".zip")  # it has been saved as CSV too
        if fault is None or (labelled and twice):
            continue
        way = "set `data.train_list=False`" if alone else "move it out of the folder"
        without = f"\nIf {file.name} is not about these images' classes or splits, {way}."
        raise UserError(f"{fault}{without * ('`data.' not in str(fault))}")


def _untied(file: Path, finder: Finder, glance: Glance) -> UserError | None:
    """A list of the classes is short. One about the images has a line for most."""
    if glance.lists_images or suffix_of(file.name) not in (".csv", ".tsv", ".txt", ".jsonl"):
        return None
    with opened_text(file, errors="replace") as text:
        if (lines := sum(1 for line in text if line.strip())) < max(10, len(finder.images) / 2):
            return None
    folders = {path.rpartition("/")[0] for path in finder.images}
    if glance.of_split and any(split_of_path(folder) in HELD_OUT for folder in folders):
        return None
    return UserError(
        f"{file} has {lines:,} lines, and names no image in {finder.root}. Make it a CSV table with the "
        "headings `path` and `label` or `split`."
    )
