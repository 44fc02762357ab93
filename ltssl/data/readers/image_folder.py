"""The table of a folder of image files: from its files of labels, and else from its folders."""

import posixpath
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ltssl.data.readers.columns import is_round
from ltssl.data.readers.folders import Folders
from ltssl.data.readers.group_columns import groups_in_names
from ltssl.data.readers.image_files import FoundFiles, require_files
from ltssl.data.readers.label_files import LabelFile, label_files, require_columns
from ltssl.data.readers.masks import masks_among
from ltssl.data.readers.paths import Finder
from ltssl.data.readers.table import GROUP, Reading, Table, in_order
from ltssl.data.readers.words import (
    HELD_OUT,
    alike,
    are_serial,
    heading,
    is_plain,
    meaning,
    number,
    readable,
    words,
)
from ltssl.data.splits import Findings
from ltssl.errors import UserError, some


def read_image_folder(
    root: Path, images: list[str], others: list[str], reading: Reading, findings: Findings
) -> tuple[Table, list[str]]:
    """The table, and the `others` that it does not use."""
    finder = Finder(root, images)
    files = label_files(finder, others, reading, findings)
    require_columns([file.columns.sheet for file in files], reading)
    masks = set() if reading.literal else masks_among(root, images)
    if masks:
        findings.counts["masks"] = len(masks)
        findings.ignored.append(f"masks of other images ({some(sorted(masks), 2)}; {len(masks):,} in all)")
    # In the order of a folder's listing, so that no format changes a draw.
    order = [image for image, path in enumerate(finder.images) if path not in masks]
    order.sort(key=lambda image: finder.images[image].split("/"))
    names, numbers = [finder.images[image] for image in order], np.full(len(finder.images), -1)
    numbers[order] = np.arange(len(order))
    files = [replace(file, rows=file.rows.assign(image=numbers[file.rows["image"]])) for file in files]
    files = [replace(file, rows=file.rows[file.rows["image"] >= 0]) for file in files]

    reading = _left_to_folders(reading, files)
    folders = Folders(root, names, reading)
    labels, classes = _labels(names, files, folders, reading, findings)
    rows = _splits(files, folders.rows, labels["label"].map(meaning) != "", reading).join(labels, on="image")
    rows = rows.join(_groups(names, files, folders.groups(labels["label"]), reading), on="image").sort_values(
        "image", kind="stable"
    )
    if reading.test_part is None:
        _check_one_test_folder(root, rows)
    store = FoundFiles(root, names)
    require_files(store, np.arange(len(store)), f"in {root}", "Mend or remove these broken links.")
    used = {file.columns.sheet.file.resolve() for file in files}
    stems = {path.name for path in used}
    unused = [
        name
        for name in others
        if posixpath.basename(name) not in stems or (root / name).resolve() not in used
    ]
    return Table(store, rows.reset_index(drop=True), classes), unused


def _left_to_folders(reading: Reading, files: list[LabelFile]) -> Reading:
    """`train_part` and `test_part` may name a column's value, and then name no folder."""
    columns = (
        cells for file in files if file.columns.splits for cells in file.columns.sheet.columns.values()
    )
    values = {
        meaning(value) for cells in columns if reading.train_part or reading.test_part for value in set(cells)
    }
    keys = [
        key for key in ("train_part", "test_part") if meaning(getattr(reading, key) or "") in values - {""}
    ]
    unset: dict[str, Any] = dict.fromkeys(keys)
    return replace(reading, **unset)


def _labels(
    names: list[str], files: list[LabelFile], folders: Folders, reading: Reading, findings: Findings
) -> tuple[pd.DataFrame, list[str]]:
    """The `label` and `source` of each image, and the order of the classes."""
    own = folders.rows[["label", "origin"]].rename(columns={"origin": "source"})
    if reading.label_column is False:
        return own.assign(label=""), []
    rounds = [file.name for file in files if is_round(file.columns.sheet) and not file.role]
    files = [file for file in files if file.role or file.name in rounds or not reading.class_level]
    listed = (
        _listed_labels(names, [file for file in files if file.columns.labels]).reindex(own.index).fillna("")
    )
    has_row, held_out = listed["source"] != "", folders.rows["split"].isin([*HELD_OUT, "other"])
    leaders = [file for file in files if file.role in ("", "train") and file.columns.labels]
    only_rounds = all(file.name in rounds for file in leaders)
    for file in files:
        if file.columns.maybe_labels and only_rounds and not (reading.label_column or reading.literal):
            _ask_for_column(file, own["label"], rounds)
    if leaders and not _folders_win(leaders, only_rounds, listed["label"][~held_out], folders, reading):
        findings.notes.append(f"Labels: {some([str(file.columns) for file in leaders], 3)}")
        # A test folder that no file describes may have its classes in folders.
        known = set(map(meaning, set(listed["label"])))
        for _, part in own[held_out & ~has_row.groupby(own["source"]).transform("any")].groupby("source"):
            if known & set(map(meaning, set(part["label"]) - {""})) or not own["label"][~held_out].any():
                listed.loc[part.index] = part
        return listed, in_order(listed["label"])
    if folders.doubts and not ("probe" in reading.lists and "train" in reading.lists):
        raise folders.doubts[0]
    if reading.literal and "train" in reading.lists:
        own["label"] = ""
    named = has_row & (
        listed["source"].isin([file.name for file in files if file.role]) | (own["label"] == "")
    )
    merged = listed.where(named, own, axis=0)
    if not own["label"][~held_out].any():
        return merged, in_order(merged["label"])
    return merged, sorted(set(own["label"][~held_out])) + in_order(merged["label"])


def _listed_labels(names: list[str], files: list[LabelFile]) -> pd.DataFrame:
    """The labels that the `files` give, by image. Numbers that each stand for a folder take its name."""
    frames, meanings, known = list[pd.DataFrame](), dict[int | None, str](), set[str]()
    for file in sorted(files, key=lambda file: file.rows["split"].isin(HELD_OUT).all()):
        rows = file.rows[["image", "label"]].assign(source=file.name)
        given = rows[rows["label"].map(meaning) != ""]
        if all(number(label) is not None for label in set(given["label"])):
            values = [number(label) for label in given["label"]]
            owners = [
                readable(posixpath.basename(posixpath.dirname(names[image]))) for image in given["image"]
            ]
            own = dict(zip(values, owners, strict=True)) if all(owners) and alike(values, owners) else {}
            if not frames and len(own) > 1:
                meanings, known = own, set(owners)
            used = own if own and set(owners) <= known else meanings
            rows.loc[given.index, "label"] = [used.get(value, str(value)) for value in values]
        frames.append(_one_row_each(rows))
        known |= set(rows["label"]) if not meanings else set()
    if not frames:
        return pd.DataFrame({"label": [], "source": []}, dtype=str)
    rows = pd.concat(frames, ignore_index=True)
    rows["meaning"] = rows["label"].map(meaning)
    given = rows[rows["meaning"] != ""].drop_duplicates(["image", "meaning"])
    if (twice := given[given.duplicated("image", keep=False)].sort_values("image", kind="stable")).size:
        first, second = twice.iloc[:2].itertuples()
        raise UserError(
            f"{names[first.image]} is {first.label!r} in {first.source} and {second.label!r} in "
            f"{second.source}. Make them agree, or name the one file to use as `data.train_list`."
        )
    return pd.concat([given, rows]).drop_duplicates("image").set_index("image")[["label", "source"]]


def _one_row_each(rows: pd.DataFrame) -> pd.DataFrame:
    """An image with several rows, as in a table of boxes, has all their labels."""
    rows = rows.drop_duplicates(["image", "label"])
    labels: dict[int, list[str]] = {}
    for image, label in rows[rows.duplicated("image", keep=False)][["image", "label"]].to_numpy().tolist():
        labels.setdefault(image, []).extend(filter(None, [label]))
    rows = rows.drop_duplicates("image")
    joined = rows["image"].map({image: "|".join(sorted(own)) for image, own in labels.items()})
    return rows.assign(label=rows["label"].where(joined.isna(), joined)) if labels else rows


def _ask_for_column(file: LabelFile, by_folder: pd.Series, rounds: list[str]) -> None:
    """Unless one of the columns bears the class folders out, or they only say who the patient is."""
    owners, columns = by_folder[file.rows["image"]], file.columns.sheet.columns
    names, folders = file.columns.maybe_labels, owners.any() and not file.role
    if folders and all({"age", "sex", "gender"} & set(words(name)) for name in names):
        return
    if not any(alike(owners, (columns[name][row] for row in file.rows.index)) for name in names):
        if folders:
            other = "If one names patients or the like, give it as `data.group_column`. To use the folders"
            raise UserError(f"{file.columns.question()} {other}, set `data.class_level=1`.")
        other, key = (f"use only {some(rounds)}", "label") if rounds else ("train without labels", "False")
        raise UserError(f"{file.columns.question()} To {other}, set `data.label_column={key}`.")


def _folders_win(
    leaders: list[LabelFile], only_rounds: bool, listed: pd.Series, folders: Folders, reading: Reading
) -> bool:
    """Class folders stand if the files that nobody named agree with them."""
    if any(file.role for file in leaders) or reading.label_column:
        return False
    given, by_folder = listed.map(meaning), folders.rows["label"][listed.index].map(meaning)
    if folders.doubts or not by_folder.any():
        return False
    both, names = (given != "") & (by_folder != ""), set(by_folder) - {""}
    # Files that label only loose images must show that they mean the same kind of class.
    related = both.any() or only_rounds or not given.any() or bool(names & set(given))
    given, owners = given[both], by_folder[both]
    if reading.class_level or (related and (given == owners).all()):
        return True
    if reading.literal and not related:
        return False
    for file in leaders:  # the folders are the patients, say
        if any(
            alike(folders.rows["label"][file.rows["image"]], file.rows[name]) for name in file.columns.groups
        ):
            return False
    if are_serial(set(folders.rows["label"][listed.index]) - {""}) and not reading.literal:
        return False
    renamed = owners.nunique() > 1 and not names & set(given[given != owners])
    if alike(given, owners) and (renamed or reading.literal):
        return True
    first = leaders[0].columns
    key = f"train_list={first.sheet.file}" if len(leaders) == 1 else f"label_column={first.label_column}"
    raise UserError(
        f"The folders in {folders.root} and {some([file.name for file in leaders], 3)} give different "
        f"classes. To use those labels, set `data.{key}`. To use the folders, set `data.class_level=1`."
    )


def _splits(
    files: list[LabelFile], folders: pd.DataFrame, labelled: pd.Series, reading: Reading
) -> pd.DataFrame:
    """A split that a key names comes first, then one that a file states, then one that a folder does."""
    every = folders[["split", "origin"]].assign(image=folders.index, role="")
    listed = pd.concat([every[:0], *(file.rows[every.columns[:3]].assign(role=file.role) for file in files)])
    if reading.test_part and "test" not in reading.lists:
        listed = pd.concat([listed, every[every["split"] == "test"].assign(role="test")])
    if (named := listed["role"] == "test").any():
        listed.loc[listed["split"].isin(HELD_OUT) & ~named, "split"] = "other"
        listed = listed[named | reading.literal | ~listed["image"].isin(listed["image"][named])]
    stated = listed[listed["split"] != ""].drop_duplicates(["image", "split"])
    unstated = listed[listed["split"] == ""].drop_duplicates("image").set_index("image")
    rest = every.drop(stated["image"][stated["split"] != "probe"].unique())
    split, in_list = rest["split"], rest["image"].isin(unstated.index[unstated["role"] == "train"])
    has_test = named.any() or labelled[stated["image"][stated["split"].isin(HELD_OUT)]].any()
    # A training list may also hold the labels of test/. Otherwise all that it lists is trained on.
    apart = split[in_list].isin(HELD_OUT)
    if has_test or reading.test_part is False or apart.all() or not apart.any():
        split = split.mask(in_list & (split != "train"), "")
    split = split.mask(split.isin(HELD_OUT) & has_test, "other")
    by_file = any(file.columns.labels and file.role in ("", "train") for file in files)
    split = split.replace("extra", "" if by_file else "other")
    # A list that is there to name the training images leaves the others out.
    names_only = any(file.columns.labels is None and (file.rows["split"] == "train").any() for file in files)
    if names_only or ("train" in reading.lists and ("probe" in reading.lists or reading.literal)):
        split = split.mask(split.isin(["", "train"]) & (names_only | ~in_list), "other")
    origin = unstated["origin"].reindex(rest.index).where(split == "").fillna(rest["origin"])
    return pd.concat([stated, rest.assign(split=split, origin=origin)]).drop(columns="role")


def _groups(names: list[str], files: list[LabelFile], groups: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """Each column that could name the groups, by image."""
    spellings: dict[str, str] = {}
    for file in files:
        for name in file.columns.groups:
            given = file.rows[file.rows[name] != ""].drop_duplicates("image").set_index("image")[name]
            name = spellings.setdefault(heading(name), name)
            groups = groups.assign(**{name: given.combine_first(groups[name]) if name in groups else given})
    if groups.columns.empty and reading.group_column is None:
        return groups.assign(**{GROUP + name: cells for name, cells in groups_in_names(names).items()})
    return groups.fillna("")


def _check_one_test_folder(root: Path, rows: pd.DataFrame) -> None:
    labelled = rows[rows["label"] != ""]
    split = next((split for split in HELD_OUT if (labelled["split"] == split).any()), None)
    origins = sorted(set(labelled["origin"][labelled["split"] == split]))
    if len(folders := [it for it in origins if it.endswith("/") and not is_plain(it)]) > 1:
        raise UserError(f"{root} has several test splits: {some(folders)}. Choose with `data.test_part`.")
