"""iNaturalist 2018 (Van Horn et al., 2018), from the official archives."""

import json
from pathlib import Path

import numpy as np

from ltssl.data.longtail import Cut, Seed, Share, Shots, few_shot, groups_by_count
from ltssl.data.readers.split_lists import ImageList, make_list, read_list
from ltssl.data.readers.unpacked import INATURALIST
from ltssl.data.roots import find_root, nothing_usable
from ltssl.data.splits import Splits
from ltssl.data.stand_ins import Outline
from ltssl.errors import UserError
from ltssl.registry import DATASETS


@DATASETS.register_module("inaturalist2018")
class INaturalist2018:
    """iNaturalist 2018: 437,513 images of 8,142 species, with a natural long tail."""

    def __init__(
        self,
        root: str | None = None,
        subsample: Share = 1.0,
        split_seed: Seed = 0,
        probe_shots: Shots = "all",
        train_list: str | None = None,
        test_list: str | None = None,
    ) -> None:
        self.root, self.probe_shots = root, probe_shots
        self.cut = Cut(None, subsample=subsample, seed=split_seed)
        self.given = {"train2018.json": train_list, "val2018.json": test_list}

    def outline(self) -> Outline:
        train = round(437_513 * self.cut.subsample)
        return Outline("inaturalist2018", 8142, train, 437_513, 24_426, (600, 800))

    def load(self) -> Splits:
        root = find_root(self.root, "inaturalist2018", INATURALIST.expected)
        train, test = (
            _read(Path(given) if given else _find(root, name)) for name, given in self.given.items()
        )
        rows, groups = self.cut.apply(train.labels, len(train.numbers), groups_by_count)
        everything = INATURALIST.images(root, train, np.arange(len(train.labels)), train.labels)
        probe = everything.subset(few_shot(train.labels, self.probe_shots, self.cut.seed))
        tested = np.arange(len(test.labels))
        held_out = INATURALIST.images(root, test, tested, test.labels_as_in(train, tested))
        return Splits("inaturalist2018", everything.subset(rows), probe, held_out, train.class_names, groups)


def _find(root: Path, name: str) -> Path:
    for folder in (root, root.parent) if root.name == "train_val2018" else (root,):
        if (folder / name).is_file():
            return folder / name
    raise nothing_usable(root, INATURALIST.expected)


def _read(path: Path) -> ImageList:
    if path.suffix != ".json":
        return read_list(path)
    try:
        content = json.loads(path.read_bytes())
        files = {image["id"]: image["file_name"] for image in content["images"]}
        entries = enumerate(content["annotations"], 1)
        return make_list(str(path), ((n, files[at["image_id"]], int(at["category_id"])) for n, at in entries))
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UserError(
            f"Cannot read {path} as iNaturalist's annotations ({type(error).__name__}: {error}). Unpack "
            "train2018.json.tar.gz and val2018.json.tar.gz again."
        ) from None
