"""What every reader of a user's images is told, and the one table that it gives."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import pandas as pd

from ltssl.data.readers.image_files import FoundFiles
from ltssl.data.readers.parquet import LoadedShards
from ltssl.data.readers.words import number

Choice = str | Literal[False] | None  # None: found by name. False: there is none
GROUP = "group:"


@dataclass(frozen=True)
class Reading:
    """The keys of the `folder` data set that say how to read it. `lists` has a file for some splits.

    If `find_lists`, files of labels among the images are used unasked. A `literal` reading takes each file
    and label as it is written, and guards against no leak. Only a stored run that began so may ask for it.
    """

    lists: dict[str, Path] = field(default_factory=dict)
    find_lists: bool = True
    path_column: str | None = None
    label_column: Choice | list[str] = None
    split_column: Choice = None
    group_column: Choice = None
    class_level: int | None = None
    train_part: str | None = None
    test_part: Choice = None
    literal: bool = False
    unread: Path | None = None  # a file among the images that is about to be replaced


@dataclass(frozen=True)
class Table:
    """`rows` has a row for each use of an image. Its cells are text as it was found, or empty.

    - `image`: the image's number in `store`.
    - `label`: its class. A bar separates several.
    - `split`: `train`, `probe`, one of `words.HELD_OUT`, `other` if the image is not to be used, or empty if
      the user states none.
    - `origin`, `source`: the file or folder that gives the split, and the one that gives the label.
    - `group:HEADING`: each column that could name its group.

    `classes` puts the labels in order. A class that is `declared` stays even if no image has it.
    """

    store: FoundFiles | LoadedShards
    rows: pd.DataFrame
    classes: list[str]
    declared: bool = False


def in_order(labels: Iterable[str]) -> list[str]:
    """The distinct `labels` of a file: by value if they are numbers, else by name."""
    distinct = sorted(set(labels) - {""})
    values = {label: value for label in distinct if (value := number(label)) is not None}
    return sorted(values, key=values.__getitem__) + [label for label in distinct if label not in values]
