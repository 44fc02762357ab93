"""Tables that name no image, but a patient or a number that another table or a folder ties to images."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import pandas as pd

from ltssl.data.readers.columns import Columns
from ltssl.data.readers.group_columns import is_key, is_plain_group
from ltssl.data.readers.sheets import Sheet
from ltssl.data.readers.words import heading, meaning, readable

Members = dict[str, dict[str, list[str]]]  # the images of each value, by the heading of its column
_FOLDERS = "/"


def members_of(images: list[str], tables: Iterable[tuple[Columns, pd.Series]]) -> Members:
    """Each of the `tables` comes with the image of each of its rows."""
    members: Members = defaultdict(lambda: defaultdict(list))
    paths = list(map(readable, images))
    for path in paths:
        for folder in set(path.split("/")[:-1]):
            members[_FOLDERS][meaning(folder)].append(path)
    for columns, rows in tables:
        for name in columns.keys:
            keys = [meaning(columns.sheet.columns[name][row]) for row in rows.index]
            if is_plain_group(name) or len(set(keys)) == len(keys):
                for key, image in zip(keys, rows.tolist(), strict=True):
                    members[heading(name)][key] += [paths[image]] * bool(key)
    return members


def by_image(sheet: Sheet, members: Members) -> Sheet | None:
    """`sheet` with a row for each image, and a column `path`."""
    for name in sorted(sheet.columns, key=is_plain_group):  # an image's own number says more than its group
        keys = list(map(meaning, sheet.columns[name]))
        distinct, group = set(keys), is_plain_group(name)
        if len(sheet.columns) == 1:
            kinds = [kind for kind in members if is_plain_group(kind)]
        else:
            kinds = [heading(name), _FOLDERS] if group else [heading(name)] * is_key(name)
        for kind in kinds:
            known = members.get(kind, {})
            shared = len(known.keys() & distinct)
            if kind == _FOLDERS or is_plain_group(kind):
                fits = len(distinct) == len(keys)
            else:  # the numbers of the classes may happen to be those of some images
                fits = kind != "id" or 2 * shared > len(known)
            if fits and 2 * shared > len(distinct):
                found = [(row, path) for row, key in enumerate(keys) for path in known.get(key, ())]
                columns = {it: [cells[row] for row, _ in found] for it, cells in sheet.columns.items()}
                columns["path"] = [path for _, path in found]
                return replace(sheet, columns=columns, places=[sheet.places[row] for row, _ in found])
    return None
