"""Telling from its content whether ltssl wrote a file. Each function is an `is_own` for `check_output`."""

import json
import re
import zipfile
from pathlib import Path

CONFIG_HEADER = "# Written by ltssl: every setting of this run.\n"

# A table is matched from its first line to its last, since a user's document may begin with a pasted one.
_PARAGRAPH = r"[^#|\n].*\n"
_GRID = r"\| (?:Method|Rank) +\|.*\n\| :-+ \|.*-: \|\n(?:\|.*\n)*"
_TABLES = (
    rf"(?:\n?### \d+\. .*\n(?:\n(?:{_PARAGRAPH}|\n))+(?:\n{_GRID})+(?:\n{_PARAGRAPH})*)+",
    r"% Needs \\usepackage\{booktabs\}.*\n"
    r"(?:\n?\\begin\{table\}.*\n(?:(?!\\end\{table\}).*\n)*\\end\{table\}\n)+",
    r"table,metric,data,column,name,kind,source,.*\n(?:\d+,.*\n)*",
    r"### By class: .*\n\n\| Class +\|.*\n(?:\|.*\n)*\nTrain counts .*\n",
    r"class,group,train,test,recall,recall_low,recall_high,precision,mistaken_for,mistakes\n(?:.*,\d*\n)*",
    r'<!doctype html>\n(?:.*\n){1,8}<meta name="generator" content="ltssl report">\n(?s:.*)',
    r"<!doctype html>\n(?:.*\n){1,8}<title>ltssl leaderboard</title>\n(?s:.*)",
)


def is_table(path: Path) -> bool:
    text = path.read_text(encoding="utf-8-sig")
    return any(re.fullmatch(pattern, text) for pattern in _TABLES)


def is_document(path: Path) -> bool:
    """A record, a history or another of ltssl's JSON files."""
    return json.loads(path.read_bytes())["format"].startswith("ltssl-")


def is_config(path: Path) -> bool:
    return path.read_bytes().startswith(CONFIG_HEADER.encode())


def is_checkpoint(path: Path) -> bool:
    """Whether ltssl wrote this checkpoint. Nothing is unpickled: the format's name comes first in it."""
    with zipfile.ZipFile(path) as archive:
        pickled = next(name for name in archive.namelist() if name.endswith("/data.pkl"))
        return b"ltssl-checkpoint" in archive.read(pickled)[:100]


def is_embedding(path: Path) -> bool:
    with zipfile.ZipFile(path) as archive:
        return archive.namelist()[:2] in (["version.npy"], ["version.npy", "features.npy"])


def is_export(path: Path) -> bool:
    from safetensors import safe_open

    with safe_open(path, "numpy") as file:
        return "ltssl-backbone" in (file.metadata() or {})
