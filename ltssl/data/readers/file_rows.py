"""Reading a folder of image files: what its folders and its tables say, combined into a row an image."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ltssl.data.classes import classes_of, in_order
from ltssl.data.layout import Layout
from ltssl.data.layout.class_folders import EXTRA, Folders, read_folders
from ltssl.data.layout.columns import require_columns
from ltssl.data.layout.groups import alike, find_groups
from ltssl.data.layout.words import HELD_OUT, NAMED, are_serial, heading, is_plain
from ltssl.data.readers.label_files import LabelFile, may_list_tests
from ltssl.data.splits import Findings
from ltssl.errors import UserError, some

_HELD = (NAMED, *HELD_OUT)


def rows_of(
    root: Path, paths: list[str], files: list[LabelFile], layout: Layout, findings: Findings
) -> tuple[pd.DataFrame, list[str]]:
    """Return a row for each of the `paths`, as `Manifest` describes them, and the classes in their order."""
    require_columns([name for file in files for name in file.headings], layout)
    stated = {
        split for file in files if file.columns.splits is not None for split in file.columns.splits.unique()
    }
    # These keys may name the value of a column, and then name no folder.
    of_folders = replace(
        layout,
        test_part=None if NAMED in stated else layout.test_part,
        train_part=None if layout.train_part and NAMED in stated else layout.train_part,
    )
    folders = read_folders(paths, of_folders)
    files = [_as_used(file, layout) for file in files]
    rows = _labels(folders, files, layout, findings).assign(path=pd.array(paths, dtype=str))
    _ask_about_strays(files, int((rows["label"] != "").sum()), layout, findings)
    rows = rows.join(_splits(folders.rows, files, layout))
    rows["origin"] = rows["origin"].replace("", f"{root.name}/")

    columns: dict[str, pd.Series] = {}
    for file in files:
        for name, cells in file.columns.groups.items():
            name = next((other for other in columns if heading(other) == heading(name)), name)
            own = _by_image(file, cells, len(rows))
            columns[name] = own.where(own != "", columns.get(name, own))
    by_folder = (rows["label"] == folders.rows["label"])[rows["label"] != ""]
    folder = folders.rows["other" if by_folder.any() and by_folder.all() else "outermost"]
    rows["group"] = find_groups(rows.assign(folder=folder), columns, layout.group_column, findings)
    first = sorted(set(rows["label"][(rows["source"] == "") & ~rows["split"].isin(_HELD)].unique()) - {""})
    return rows, list(dict.fromkeys(first + in_order(rows["label"].unique())))


def _as_used(file: LabelFile, layout: Layout) -> LabelFile:
    """Drop the labels that a key overrules. The file may still give groups or a split."""
    columns, named = file.columns, file.role in layout.lists
    held_out = columns.splits is not None and columns.splits.isin(HELD_OUT).all()
    if layout.label_column is False or (layout.class_level and not file.role):
        columns = replace(columns, labels=None, question="")
    elif "train" in layout.lists and not (named or held_out):
        splits = columns.splits if columns.labels is None or file.role else None
        columns = replace(columns, labels=None, question="", splits=splits)
    return replace(file, columns=columns)


def _by_image(file: LabelFile, cells: pd.Series, count: int) -> pd.Series:
    """Return the first of the `cells` that is filled for each of `count` images."""
    own = cells[file.images.index].set_axis(file.images.to_numpy())
    own = own[own != ""]
    return own[~own.index.duplicated()].reindex(range(count), fill_value="")


def _labels(folders: Folders, files: list[LabelFile], layout: Layout, findings: Findings) -> pd.DataFrame:
    """Return each image's `label`, how that was `written`, and its `source` if that is a table."""
    own = folders.rows["label"]
    if layout.label_column is False:
        return pd.DataFrame("", own.index, ["label", "written", "source"], dtype=str)
    tables = [file for file in files if file.columns.labels is not None]
    listed = _listed_labels(own, tables, layout, findings)
    leaders = [file for file in tables if file.role not in ("test", "probe")]
    only_rounds = all(file.role == "round" for file in leaders)
    training = ~folders.rows["split"].isin([*_HELD, "unused"])
    for file in files:
        if file.columns.question and only_rounds and not layout.label_column:
            _ask_for_column(file, own, bool(leaders), findings)
    if leaders:
        findings.notes.append(
            f"Labels: {some([f'column {it.columns.label_column} of {it.name}' for it in leaders], 3)}"
        )
    by_folder = pd.DataFrame({"label": own, "written": own, "source": ""})
    if not leaders or _folders_stand(folders, listed["label"].where(training, ""), leaders, layout, findings):
        if not {"train", "probe"} <= layout.lists.keys():
            findings.questions += folders.questions
        return listed.where(listed["label"] != "", by_folder, axis=0)
    # A test folder that no table describes may have its classes in folders.
    described = (listed["source"] != "").groupby(folders.rows["origin"]).transform("any")
    known = own.isin(set(listed["label"].unique()) - {""}).groupby(folders.rows["origin"]).transform("any")
    return listed.where(training | described | ~known, by_folder, axis=0)


def _listed_labels(
    own: pd.Series, tables: list[LabelFile], layout: Layout, findings: Findings
) -> pd.DataFrame:
    """Combine the labels of the `tables`. Numbers that stand for the `own` folders take their names."""
    frames = [pd.DataFrame({"image": own.index[:0], "written": own[:0], "source": ""})]
    names: dict[str, str] = {}
    for file in tables:
        assert file.columns.labels is not None
        rows = pd.DataFrame({"image": file.images, "written": file.columns.labels[file.images.index]})
        rows = rows[rows["written"] != ""].drop_duplicates()
        if rows["written"].str.isdecimal().all():
            folders = own[rows["image"]]
            if (folders != "").all() and alike(rows["written"], folders) and (names or folders.nunique() > 1):
                names |= dict(zip(rows["written"], folders, strict=True))
            rows["written"] = rows["written"].map({cell: cell for cell in rows["written"].unique()} | names)
        if (again := rows["image"].duplicated(keep=False)).any():  # as in a table of boxes
            rows.loc[again, "written"] = rows[again].groupby("image")["written"].transform("|".join)
        frames.append(rows.drop_duplicates("image").assign(source=file.name))
    rows = pd.concat(frames, ignore_index=True)
    rows["label"] = classes_of(rows["written"], set(own.unique()) - {""}, layout.keep_labels, findings)
    given = rows[rows["label"] != ""].drop_duplicates(["image", "label"])
    if len(twice := given[given.duplicated("image", keep=False)].sort_values("image", kind="stable")):
        first, second = twice[:2].itertuples()
        raise UserError(
            f"{first.source} gives an image the label {first.label!r}, and {second.source} gives it "
            f"{second.label!r}. Make them agree, or name the one file to use as `data.train_list`."
        )
    rows = pd.concat([given, rows]).drop_duplicates("image").set_index("image")
    return rows.reindex(own.index, fill_value="")[["label", "written", "source"]]


def _ask_for_column(file: LabelFile, own: pd.Series, rounds: bool, findings: Findings) -> None:
    """Ask for a table's column of labels. Beside class folders, a table about a few images is a stray."""
    if file.role == "train" or (own == "").all():
        other = "use only the rounds, set `data.label_column=label`"
        other = other if rounds else "train without labels, set `data.label_column=False`"
    elif not file.role and 2 * len(file.images) >= (own != "").sum():
        other = "use the folders, set `data.class_level=1`"
    else:
        return
    findings.questions.append(f"{file.columns.question} To {other}.")


def _folders_stand(
    folders: Folders, listed: pd.Series, leaders: list[LabelFile], layout: Layout, findings: Findings
) -> bool:
    """Say whether the folders are classes beside the `listed` labels, and ask if the two disagree."""
    own = folders.rows["label"]
    if layout.label_column or "train" in layout.lists or folders.questions or (own == "").all():
        return bool(layout.class_level) and "train" not in layout.lists
    both, names = (listed != "") & (own != ""), set(own.unique()) - {""}
    shared = bool(names & set(listed.unique()))
    related = shared or (listed == "").all() or all(file.role == "round" for file in leaders)
    if layout.class_level or (related and (listed == own)[both].all()):
        return True
    groups = [_by_image(it, cells, len(own)) for it in leaders for cells in it.columns.groups.values()]
    if shared or not (are_serial(names) or any(alike(own[both], cells[both]) for cells in groups)):
        first = leaders[0]
        key = (
            f"train_list={first.path}" if len(leaders) == 1 else f"label_column={first.columns.label_column}"
        )
        findings.questions.append(
            f"The folders and {some([file.name for file in leaders], 3)} give different classes. To use "
            f"those labels, set `data.{key}`. To use the folders, set `data.class_level=1`."
        )
    return False


def _ask_about_strays(files: list[LabelFile], labelled: int, layout: Layout, findings: Findings) -> None:
    """Ask if the tables with splits leave out most labelled images, as a list of a model's errors does."""
    stating = [(it, it.columns.splits) for it in files if not it.role and it.columns.splits is not None]
    if "test" in layout.lists or layout.split_column or 2 * sum(len(it) for _, it in stating) >= labelled:
        return
    for file, splits in stating:
        if splits.isin(HELD_OUT).any() and not is_plain(file.path.name.partition(".")[0]):
            findings.questions.append(may_list_tests(file.path, file.name))


def _splits(folders: pd.DataFrame, files: list[LabelFile], layout: Layout) -> pd.DataFrame:
    """Return each image's stated `split`. A key comes before a table, and a table before a folder."""
    split, origin = (folders[name].to_numpy(object, copy=True) for name in ("split", "origin"))
    labelled = any(file.columns.labels is not None and file.role in ("", "train", "round") for file in files)
    split[split == EXTRA] = "" if labelled else "unused"
    probe, in_round, drawn, listed, by_list = (np.zeros(len(split), bool) for _ in range(5))
    complete = False  # whether the lists name all the training images
    stated = []
    for file in files:
        images, splits = file.images.to_numpy(), file.columns.splits
        if file.role == "probe":
            probe[images] = True
        elif file.role == "test":
            stated.append((NAMED, images, file.name))
        elif file.role == "round" and splits is not None:
            in_round[images], drawn[images] = True, splits[file.images.index] == "test"
        elif splits is not None:
            own = splits[file.images.index].to_numpy(object)
            stated += [(name, images[own == name], file.name) for name in set(own) - {""}]
        if file.role == "train":
            # A training list may also hold the labels of test/. Otherwise all that it lists is trained on.
            held = np.isin(split[images], _HELD)
            stated.append(("", images if held.all() else images[~held], file.name))
        if file.role == "train" or (splits is not None and (splits == "train").all()):
            listed[images] = True
            complete |= len(file.headings) == 1 or {"train", "probe"} <= layout.lists.keys()
    if complete:
        split[~listed & np.isin(split, ["", "train"])] = "unused"
    precedence = ["", "train", "unused", *reversed(_HELD)]
    for name, images, source in sorted(stated, key=lambda it: precedence.index(it[0])):
        images = images[split[images] != NAMED]
        split[images], origin[images], by_list[images] = name, source, True
    split[probe & (split == "unused")] = "probe"
    marks = {"by_table": by_list, "probe": probe, "in_round": in_round, "chosen": in_round & ~drawn}
    return pd.DataFrame({"split": split, "origin": origin, **marks})
