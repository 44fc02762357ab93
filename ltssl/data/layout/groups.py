"""Which images belong together: those of one patient, lesion, burst or site."""

import os
import re

import pandas as pd

from ltssl.data.layout import Key
from ltssl.data.layout.words import (
    GROUP_HEADING,
    MAYBE_GROUP_HEADING,
    NO_LABEL,
    SUBJECTS,
    are_serial,
    heading,
    words,
)
from ltssl.data.splits import Findings
from ltssl.errors import UserError

BY_FOLDER, BY_PATH = "folder", "path"  # values of `data.group_column` that are no column
_IN_PATH = rf"(?i)(?<![a-z])((?:{SUBJECTS})[_ -]?(?:id[_ -]?)?[a-z]?[0-9]+)"
_EXPORTED_COPY = r"([^/]+)\.rf\.[0-9A-Za-z]+\.\w+$"
_ENOUGH = 5  # with fewer groups, one of them is far more than a test split's share


def alike(first: pd.Series, second: pd.Series) -> bool:
    """Say whether two columns divide their rows in the same way, whatever they call the parts."""
    pairs = pd.DataFrame({"first": first.array, "second": second.array}).drop_duplicates()
    return bool((pairs.nunique() == len(pairs)).all())


def group_columns(cells: pd.DataFrame, named: str | None, given: Key) -> dict[str, pd.Series]:
    """Return the column that the key `given` has `named`, or else those whose headings could mean groups."""
    names = [named] if named else [] if given is not None else list(filter(_could_head_groups, cells))
    return {name: cells[name].mask(cells[name].isin(NO_LABEL), "") for name in names}


def _could_head_groups(name: str) -> bool:
    is_id = len(parts := words(name)) > 1 and parts[-1] == "id" and parts[0] != "license"
    return bool(
        is_id or GROUP_HEADING.fullmatch(heading(name)) or MAYBE_GROUP_HEADING.fullmatch(heading(name))
    )


def find_groups(
    rows: pd.DataFrame, columns: dict[str, pd.Series], given: Key, findings: Findings
) -> pd.Series:
    """Return each image's group, or nothing. `rows` has its `path`, `label` and `folder`."""
    none = pd.Series("", rows.index, dtype=str)
    if given is False:
        return none
    if given:
        name = given
        groups = next(iter(columns.values()), rows["folder"] if given == BY_FOLDER else none)
        groups = _in_paths(rows["path"]) if given == BY_PATH else groups
        if (groups == "").all():
            raise UserError(
                f"`data.group_column` is {given}, and no table of these images fills such a column. Name one "
                f"that it has, or `{BY_FOLDER}` if each group has a folder."
            )
    else:
        options = _options(rows, columns)
        if not (name := _choice(options, rows["label"] != "", findings)):
            return none
        groups = options[name]
    # An image with no row takes its group from its folder, if the folders of the others are their groups.
    known, folders = groups != "", rows["folder"]
    if not known.all() and (folders != "").all() and alike(groups[known], folders[known]):
        groups = folders
    alone = f", and {count:,} images with none" if (count := (groups == "").sum()) else ""
    findings.counts["group_column"] = name
    findings.notes.append(
        f"Groups, each kept on one side: {groups[groups != ''].nunique():,} by {name}{alone}"
    )
    return groups


def _in_paths(paths: pd.Series) -> pd.Series:
    start = os.path.commonprefix([paths.min(), paths.max()]).rfind("/") + 1
    return paths.str[start:].str.extract(_IN_PATH)[0].fillna("")


def _options(rows: pd.DataFrame, columns: dict[str, pd.Series]) -> dict[str, pd.Series]:
    """Return what could name the groups: columns, else words such as patient_07, else numbered folders."""
    labelled = rows["label"] != ""

    def could_group(name: str, groups: pd.Series) -> bool:
        known, both = groups[groups != ""], labelled & (groups != "")
        plain = bool(GROUP_HEADING.fullmatch(heading(name)))
        # Where only some images have a row, each may be the only one listed of its patient.
        if known.nunique() < 2 or (known.is_unique and (len(known) == len(rows) or not plain)):
            return False
        # Such as the number of a class's family.
        of_class = both.any() and groups[both].groupby(rows["label"][both]).nunique().max() == 1
        return not of_class or (plain and heading(name) != "group")

    if found := {name: groups for name, groups in columns.items() if could_group(name, groups)}:
        return found
    if 2 * ((groups := _in_paths(rows["path"])) != "").sum() > labelled.sum() and could_group("", groups):
        return {BY_PATH: groups}
    names = set(rows["folder"].unique()) - {""}
    if len(names) >= _ENOUGH and are_serial(names) and could_group("", rows["folder"]) and labelled.any():
        return {BY_FOLDER: rows["folder"]}
    return {}


def _choice(options: dict[str, pd.Series], labelled: pd.Series, findings: Findings) -> str:
    """Return the one option that is beyond doubt, or ask."""
    plain = [name for name in options if name == BY_PATH or GROUP_HEADING.fullmatch(heading(name))]
    if not (name := min(plain or options, key=lambda name: options[name].nunique(), default="")):
        return ""
    groups = options[name]
    if not plain or not all(alike(groups, other) for other in options.values()):
        doubt = ""
    elif count := (labelled & (groups == "")).sum():
        doubt = f" {count:,} labelled images have none, and would be taken to stand alone."
    elif groups.nunique() < _ENOUGH:
        doubt = f" It has only {groups.nunique()} values, so a whole one would be tested."
    else:
        return name
    findings.questions.append(
        f"It is not clear whether {' or '.join(list(options)[:12])} names the patients, sites or other "
        f"groups that must stay on one side of the split.{doubt} Name the widest such column, as in "
        f"`data.group_column={name}`. If there is none, set `data.group_column=False`."
    )
    return ""


def exported_sources(paths: pd.Series) -> pd.Series:
    """Return the SOURCE of each copy that an export has named SOURCE_jpg.rf.HASH.jpg, or nothing."""
    sources = paths[paths.str.contains(".rf.", regex=False)].str.extract(_EXPORTED_COPY)[0]
    return sources.reindex(paths.index).fillna("").astype(str)


def group_key(name: str) -> str:
    """Return a key that is equal for P-007 and p7."""
    return " ".join(it.lstrip("0") or "0" for it in re.findall(r"[^\W\d_]+|\d+", name.casefold())) or name
