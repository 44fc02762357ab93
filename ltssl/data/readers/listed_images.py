"""From the rows of a file of labels to the image files that they name."""

import os
import posixpath
import unicodedata
from collections import defaultdict
from functools import cached_property
from pathlib import Path

from ltssl.data.readers.collection import Part
from ltssl.data.readers.label_rows import LabelFile, Row, are_numbers, clean_labels, group_alike
from ltssl.data.readers.part_words import is_plain, part_of, part_of_path
from ltssl.data.splits import Findings
from ltssl.errors import UserError, some


def _composed(path: str) -> str:
    return unicodedata.normalize("NFC", path)


class Finder:
    """Finds listed names among `images`, the paths of the images under `root`."""

    def __init__(self, root: Path, images: list[str]) -> None:
        self.root, self.images = root, images

    @cached_property
    def _present(self) -> dict[str, str]:
        return {_composed(path): path for path in self.images}

    @cached_property
    def _by_file_name(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for path in self._present:
            name = path.rpartition("/")[2]
            for key in {name, posixpath.splitext(name)[0]}:
                index[key].append(path)
        return index

    def at(self, folder: str, name: str) -> str | None:
        """The image `name` in `folder`, by its path from the root."""
        path = posixpath.normpath(posixpath.join(folder, name))
        if posixpath.isabs(path) or path.startswith("../"):
            path = os.path.relpath(self.root / path, self.root)
            if path.startswith("../"):
                return path if os.path.isfile(self.root / path) else None
        return self._present.get(_composed(path))

    def locate(self, file: Path, rows: list[Row], key: str, folder: str | None) -> list[str]:
        """The path of each row's image. `folder` is the value of the config key `key`, if that is set."""
        bases = ["", os.path.relpath(file.parent, self.root)] if folder is None else [folder, ""]
        exact = [[self.at(base, row.path) for row in rows] for base in dict.fromkeys(bases)]
        found = min(exact, key=lambda paths: paths.count(None))
        if not any(found):
            found = self._by_ending(file, rows, key, folder or "")
        if missing := [row for row, path in zip(rows, found, strict=True) if path is None]:
            shown = "".join(f"\n  {row.where}: {row.path}" for row in missing[:5])
            raise UserError(
                f"{len(missing):,} of the {len(rows):,} images in {file} "
                f"{'is' if len(missing) == 1 else 'are'} missing from {self.root / (folder or '')}:{shown}\n"
                "Restore them, remove their rows, or pass the --data-root that the paths start from."
            )
        return [path for path in found if path]

    def _by_ending(self, file: Path, rows: list[Row], key: str, folder: str) -> list[str | None]:
        """For names that leave out their folders or their extension."""

        def matches(name: str) -> list[str]:
            return [
                self._present[path]
                for path in self._by_file_name.get(name.rpartition("/")[2], ())
                if path.startswith(_composed(folder))
                and any(f"/{form}".endswith(f"/{name}") for form in (path, posixpath.splitext(path)[0]))
            ]

        options = [matches(_composed(row.path)) for row in rows]
        if any(len(paths) > 1 for paths in options):  # train.csv means train/1.jpg, and not test/1.jpg
            part = rows[0].part or part_of(file.name)
            own = [[p for p in paths if part_of_path(posixpath.dirname(p)) == part] for paths in options]
            options = own if part and any(own) else options
        for row, paths in zip(rows, options, strict=True):
            if len(paths) > 1:
                raise UserError(
                    f"{file}, {row.where}: {row.path} could be {some(paths, 3)}. Write the whole paths, or "
                    f"set `data.{key}` to the folder of these images."
                )
        return [paths[0] if paths else None for paths in options]


def listed_part(file: LabelFile, rows: list[Row], paths: list[str], findings: Findings) -> Part:
    """The images at `paths`, in the order of a folder's listing, so that no format changes a draw."""
    labels = clean_labels(rows, file.path)
    kept: dict[str, int] = {}
    for row, path in enumerate(paths):
        first = kept.setdefault(path, row)
        if labels and labels[first] != labels[row]:
            raise UserError(
                f"{file.path}: {path} is {labels[first]!r} in {rows[first].where} and {labels[row]!r} in "
                f"{rows[row].where}. Give every image one class."
            )
    if len(kept) < len(rows):
        findings.ignored.append(f"repeated rows of {file.path.name} ({len(rows) - len(kept):,})")
    names = sorted(kept, key=lambda path: path.split("/"))
    if labels is None:
        return Part(file.path.name, "", names)
    labels = [labels[kept[path]] for path in names]
    if not are_numbers(classes := sorted(set(labels))):
        spellings = defaultdict(list)
        for name in classes:
            spellings[name.casefold()].append(name)
        if twins := [" and ".join(alike) for alike in spellings.values() if len(alike) > 1]:
            findings.warnings.append(f"{file.path.name} has classes that differ only in case: {some(twins)}.")
        if blanks := [name for name in classes if name.casefold() in ("na", "n/a", "#n/a", "nan", "null")]:
            findings.warnings.append(
                f"{file.path.name} has the class {blanks[0]}. If that means no label, remove those rows."
            )
        if all(" " in name and is_plain(name.rpartition(" ")[2]) for name in classes):
            findings.warnings.append(
                f"Every class of {file.path.name} ends in the name of a part, like {classes[0]!r}. If that "
                "is a third column, save the list as CSV with the headings path, label and split."
            )
        return Part(file.path.name, "", names, labels, classes)
    owners = [_composed(posixpath.basename(posixpath.dirname(path))) for path in names]
    in_folders = len(classes) > 1 and all(owners) and group_alike(labels, owners)
    folders = dict(zip(labels, owners, strict=True)) if in_folders else {}
    return Part(file.path.name, "", names, labels, sorted(classes, key=int), folders)
