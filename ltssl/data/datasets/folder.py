"""A user's own images."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from ltssl.arguments import Added
from ltssl.data.decode import FULL_DEPTH
from ltssl.data.dividing import Division
from ltssl.data.longtail import Cut, Profile, Ratio, Seed, Share, Shots
from ltssl.data.readers.layout import read_table
from ltssl.data.readers.table import Reading
from ltssl.data.readers.words import readable
from ltssl.data.roots import find_root, nothing_usable
from ltssl.data.samples import Samples, samples_of
from ltssl.data.splits import Earlier, Findings, Splits
from ltssl.errors import UserError
from ltssl.registry import DATASETS

_EXPECTED = "class folders (alone, or in train/ with val/ or test/), loose images, or parquet files"
# A flag such as data.train_part=2019 arrives as a number.
Text = Annotated[str, BeforeValidator(lambda x: str(x) if type(x) is int else x), Field(min_length=1)]
Choice = Text | Literal[False] | None


@DATASETS.register_module("folder")
class Folder:
    """Your own images: class folders, files of labels, an unlabelled folder, or Hugging Face's parquet."""

    def __init__(
        self,
        root: str | None = None,
        imbalance_ratio: Ratio | None = None,
        profile: Profile = "exp",
        subsample: Share = 1.0,
        split_seed: Seed = 0,
        probe_shots: Shots = "all",
        test_share: Annotated[float, Field(gt=0, lt=1)] = 0.2,
        label_column: Choice | Annotated[list[Text], Field(min_length=2)] = None,
        train_list: Added[Choice] = None,
        probe_list: Added[str | None] = None,
        test_list: Added[str | None] = None,
        path_column: Added[Text | None] = None,
        split_column: Added[Choice] = None,
        group_column: Added[Choice] = None,
        class_level: Added[int | None] = None,
        train_part: Added[Text | None] = None,
        test_part: Added[Choice] = None,
        unlabelled: Added[bool] = True,  # False leaves images without a label out of pre-training
        bit_depth: Added[Annotated[int, Field(ge=8, le=FULL_DEPTH)] | None] = None,
        name: Added[Text | None] = None,  # what tables call the data
    ) -> None:
        if class_level == 0:
            raise UserError(
                "`data.class_level` cannot be 0. The outermost folder is 1, and the innermost -1."
            )
        self.root, self.name, self.bit_depth = root, name, bit_depth
        self.cut = Cut(imbalance_ratio, profile, subsample, split_seed)
        self.probe_shots, self.test_share, self.unlabelled = probe_shots, test_share, unlabelled
        given = {"train": train_list, "probe": probe_list, "test": test_list}
        lists = {role: Path(path).expanduser().absolute() for role, path in given.items() if path}
        columns = path_column, label_column, split_column, group_column
        self.reading = Reading(lists, train_list is not False, *columns, class_level, train_part, test_part)

    def samples(self, findings: Findings | None = None, literal: bool = False) -> Samples:
        """Every image with its label, group and stated split. It needs no labels, and draws nothing."""
        root, reading = find_root(self.root, "folder", _EXPECTED), replace(self.reading, literal=literal)
        findings = findings or Findings()
        if (table := read_table(root, reading, findings)) is None:
            raise nothing_usable(root, _EXPECTED)
        return samples_of(table, reading, self.bit_depth, findings)

    def load(self, earlier: Earlier | None = None) -> Splits:
        earlier, lists = earlier or Earlier(), self.reading.lists
        samples = self.samples(findings := Findings(), earlier.literal)
        by_column = all(origin.startswith("the ") for origin in samples.origins[samples.split == "test"])
        redraw = "set `data.split_column=False`" if by_column else "set `data.test_part=False`"
        redraw += " in place of `data.test_list`" * ("test" in lists)
        keys = self.cut, self.test_share, self.probe_shots, self.unlabelled and not earlier.literal
        listed = f"/{path.name.partition('.')[0]}" if (path := lists.get("train")) else ""
        name = self.name or readable(find_root(self.root, "folder", _EXPECTED).resolve().name + listed)
        return Division(samples, findings, *keys, redraw, earlier).splits(f"folder:{name}")
