"""Fish4Knowledge's ground truth for recognition (Boom et al., 2012)."""

import numpy as np

from ltssl.data.archives import Archive
from ltssl.data.fixed_split import fixed_splits
from ltssl.data.longtail import Shots
from ltssl.data.splits import Splits
from ltssl.data.stand_ins import Outline
from ltssl.registry import DATASETS

ARCHIVE = Archive(
    name="fish4knowledge",
    url="https://homepages.inf.ed.ac.uk/rbf/Fish4Knowledge/GROUNDTRUTH/RECOG/Archive/fishRecognition_GT.tar",
    landmark="fish_01",
    patterns=("fish_*/fish_*.png",),
    count=27_370,
    checksum="7fc034aec4b5a376950a06ec40a82174726e09ad655ba3c332c47f38be0cc1f7",
)


@DATASETS.register_module("fish4knowledge")
class Fish4Knowledge:
    """23 species of reef fish in video frames, with a natural long tail, split by track."""

    def __init__(self, root: str | None = None, probe_shots: Shots = "all") -> None:
        self.root, self.probe_shots = root, probe_shots

    def outline(self) -> Outline:
        return Outline(ARCHIVE.name, 23, 9986, 9986, 1201, (88, 95))

    def load(self) -> Splits:
        files = ARCHIVE.files(self.root)
        rows = np.arange(len(files))
        names = [files.name(row) for row in rows.tolist()]  # fish_CLASS/fish_TRACK_FRAME.png
        classes, labels = np.unique([name.partition("/")[0] for name in names], return_inverse=True)
        tracks = [name.rpartition("_")[0] for name in names]
        return fixed_splits(
            ARCHIVE.name, files, rows, labels, tracks, classes.tolist(), 100, self.probe_shots
        )
