"""The tables that labelled a run of 66a2dc6, where today's readers no longer take them.

That release joined tables by a key, and read more forms of JSON. Its runs store no labels, so every column
that can be tied to the images is offered, and the run's fingerprints tell the right one.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

Locate = Callable[[list[str]], np.ndarray]  # the image that each cell names, or a negative number


def loosely(label: str) -> str:
    """Return a key that is equal for the cells which 66a2dc6 took for the same."""
    text = " ".join(label.replace("_", " ").replace("\N{MINUS SIGN}", "-").casefold().split())
    return str(int(found[1])) if (found := re.fullmatch(r"\+?(-?[0-9]{1,18})(?:[.,]0+)?", text)) else text


def json_tables(content: Any) -> list[pd.DataFrame]:
    """Return each table that the `content` of a JSON file may stand for."""
    if isinstance(content, list):
        return [pd.DataFrame(content)]
    if "columns" in content and "data" in content:
        return [pd.DataFrame(content["data"], columns=content["columns"])]
    if not (lists := {key: it for key, it in content.items() if isinstance(it, list)}):
        return [pd.DataFrame(content), pd.DataFrame(content).T]
    rows = [
        {"key": key} | (row if isinstance(row, dict) else {"path": row})
        for key, own in lists.items()
        for row in own
    ]
    return [pd.DataFrame({key: pd.Series(it) for key, it in lists.items()}), pd.json_normalize(rows)]


def columns_by_image(
    tables: Sequence[pd.DataFrame], paths: pd.Series, locate: Locate
) -> dict[str, pd.Series]:
    """Return each image's cell in each column. Tables with the same heading fill one column together."""
    folders = paths.str.rpartition("/")[0].str.split("/").explode()
    columns: dict[str, pd.Series] = {}
    for _ in range(2):  # a table may be tied to the images through a later one
        keys, columns = columns, {}
        for table in tables:
            links = [link for name in table for link in _links(table[name], folders, keys, locate)]
            link = max(links, key=lambda it: (it["image"].nunique(), it["row"].nunique()))
            for name in table:
                cells = table[name].iloc[link["row"]].set_axis(link["image"])
                cells = cells[cells != ""].groupby(level=0).agg("|".join)
                columns[_key(name)] = columns.get(_key(name), cells).combine_first(cells)
    return {name: cells.reindex(paths.index, fill_value="") for name, cells in columns.items()}


def _key(heading: object) -> str:
    return re.sub(r"[\W_]+", "", str(heading).casefold())


def _links(
    cells: pd.Series, folders: pd.Series, keys: dict[str, pd.Series], locate: Locate
) -> Iterable[pd.DataFrame]:
    """Yield the pairs of a row and an image if `cells` are paths, another table's key, or folders."""
    rows = pd.DataFrame({"row": range(len(cells)), "value": cells.map(loosely).to_numpy()})
    yield rows.assign(image=locate(cells.tolist())).query("image >= 0")
    if cells.is_unique:
        for values in (keys.get(_key(cells.name), folders), folders):
            yield rows.merge(pd.DataFrame({"image": values.index, "value": values.map(loosely).to_numpy()}))


def named(columns: dict[str, pd.Series], headings: Iterable[str]) -> dict[str, pd.Series]:
    """Return the `columns` that have one of the `headings`, under that spelling."""
    return {name: columns[_key(name)] for name in headings if _key(name) in columns}
