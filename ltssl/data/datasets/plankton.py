"""PlanktonSet 1.0 (Cowen et al., 2015): the labelled half, from Kaggle's National Data Science Bowl."""

import numpy as np

from ltssl.data.archives import Archive
from ltssl.data.fixed_split import fixed_splits
from ltssl.data.longtail import Shots
from ltssl.data.splits import Splits
from ltssl.data.stand_ins import Outline
from ltssl.registry import DATASETS

ARCHIVE = Archive(
    name="plankton",
    url="https://www.kaggle.com/c/datasciencebowl/data",
    landmark="acantharia_protist",
    patterns=("*/*.jpg",),
    count=30_336,
    checksum="71cb73864e4cb16e3b92cdbb9e7741a5660ef48a31e1f58304e1385c88e3ba30",
    by_content=False,  # some copies were saved again as other JPEGs
    login=True,
)
_SAME_IMAGE = ("chaetognath_non_sagitta/14864.jpg", "chaetognath_other/271.jpg")  # it has two labels


@DATASETS.register_module("plankton")
class Plankton:
    """121 kinds of plankton, grey on white, with a natural long tail. It needs a download from Kaggle."""

    def __init__(self, root: str | None = None, probe_shots: Shots = "all") -> None:
        self.root, self.probe_shots = root, probe_shots

    def outline(self) -> Outline:
        return Outline(ARCHIVE.name, 121, 9955, 9955, 3769, (56, 53))

    def load(self) -> Splits:
        files = ARCHIVE.files(self.root)
        rows = np.array([row for row in range(len(files)) if files.name(row) not in _SAME_IMAGE])
        names = [files.name(row) for row in rows.tolist()]
        classes, labels = np.unique([name.partition("/")[0] for name in names], return_inverse=True)
        return fixed_splits(ARCHIVE.name, files, rows, labels, names, classes.tolist(), 50, self.probe_shots)
