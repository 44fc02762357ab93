"""The parts of a folder of image files: from its folders, its metadata files and the user's lists."""

import posixpath
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from ltssl.data.readers.class_folders import by_folders, merged_folders
from ltssl.data.readers.collection import Part, Reading
from ltssl.data.readers.label_files import read_label_file
from ltssl.data.readers.label_rows import WITHHELD, LabelFile, Row, clean_labels, group_alike
from ltssl.data.readers.listed_images import Finder, listed_part
from ltssl.data.readers.part_folders import given_folder, part_folders
from ltssl.data.readers.part_words import HELD_OUT, is_plain, part_of
from ltssl.data.splits import Findings
from ltssl.errors import UserError, some

_METADATA = ("metadata.csv", "metadata.jsonl", "metadata.parquet")


class ImageParts:
    """`images` and `others` are the files under `root`. `used` collects the files of labels that count."""

    def __init__(
        self, root: Path, images: list[str], others: list[str], reading: Reading, findings: Findings
    ) -> None:
        self.root, self.images, self.others = root, images, others
        self.reading, self.findings = reading, findings
        self.finder = Finder(root, images)
        self.used: set[Path] = set()

    def read(self) -> dict[str, Part]:
        parts = self._from_lists()
        if "train" not in parts:
            parts = self._from_folders(parts)
        elif self.reading.test_part and "test" not in parts:
            folder = given_folder(self.images, "test_part", self.reading.test_part)
            train = parts["train"]
            inside = [path.startswith(folder) for path in train.paths]
            if any(inside) and not all(inside):  # one list has the labels of both parts
                parts["train"] = train.only([not held for held in inside])
                parts |= {"test": replace(train.only(inside), origin=folder)} if train.labels else {}
            else:
                parts |= self._test_part([[folder]], parts)
        elif "test" not in parts and self.reading.test_part is None:
            self._warn_of_parts(parts["train"])
        if "test" in parts and not any(parts[role].labels for role in parts if role != "test"):
            self.findings.warnings.append(
                f"The labels of {parts['test'].origin} are not used, because the training images have none. "
                "To evaluate, name labelled images for the probe with `data.probe_list`."
            )
        return parts

    def _warn_of_parts(self, train: Part) -> None:
        folders = {name for path in train.paths for name in path.split("/")[:-1]}
        named = {part_of(name): name for name in sorted(filter(is_plain, folders))}
        if "train" in named and (held := next((named[part] for part in HELD_OUT if part in named), None)):
            self.findings.warnings.append(
                f"{train.origin} lists images of both {named['train']}/ and {held}/, and they are pooled. To "
                f"test on those in {held}/, set `data.test_part` to that folder."
            )

    def _from_lists(self) -> dict[str, Part]:
        reading, parts = self.reading, {}
        files = {path: read_label_file(path, reading) for path in set(reading.lists.values())}
        for role, path in reading.lists.items():
            part = self._listed(files[path], role)
            if part.labels or (role == "train" and not files[path].other_columns):
                parts[role] = part
            elif role == "test":
                self.findings.warnings.append(f"{path.name} has no labels, so it cannot be the test part.")
            else:
                columns = some(files[path].other_columns, 12)
                remedy = (
                    f"Set `data.label_column` to one of: {columns}." if columns else "A probe needs them."
                )
                raise UserError(f"{path} has no column that is known to hold labels. {remedy}")
        if "train" in parts and "test" not in parts and reading.test_part is None:
            file = files[reading.lists["train"]]
            if any(row.part in HELD_OUT for row in file.rows) and (test := self._listed(file, "test")).labels:
                parts["test"] = test
        self.used |= files.keys()
        self.findings.warnings += [warning for file in files.values() for warning in file.warnings]
        return parts

    def _listed(self, file: LabelFile, role: str) -> Part:
        """If the file names each row's part, only the rows of `role`'s part are taken."""
        rows, parts = file.rows, {row.part for row in file.rows}
        if len(parts) > 1:
            options = [[row for row in rows if row.part == part] for part in HELD_OUT if part in parts]
            if role != "test":
                options = [[row for row in rows if row.part == "train"]]
            rows = next((rows for rows in options if rows and clean_labels(rows, file.path)), options[0])
            if not rows:
                raise UserError(
                    f"No row of {file.path} is in the training part. Name it as `data.test_list`."
                )
        key = "test_part" if role == "test" else "train_part"
        folder = given_folder(self.images, key, given) if (given := getattr(self.reading, key)) else None
        part = listed_part(file, rows, self.finder.locate(file.path, rows, key, folder), self.findings)
        return replace(part, origin=f"the {rows[0].part} rows of {part.origin}") if len(parts) > 1 else part

    def _from_folders(self, listed: dict[str, Part]) -> dict[str, Part]:
        # With a list of test images, `test_part` only says where those are.
        folder, candidates = part_folders(self.root, self.images, self.reading)
        taken = set(listed["test"].paths) if "test" in listed else set()
        if self.reading.test_part:
            taken |= {path for path in self.images if path.startswith(candidates[0][0])}
        train = self._labelled(folder, taken)
        if train is None:
            raise UserError(f"Every image in {self.root / folder} is a test image. Set `data.train_part`.")
        parts = {"train": train} | listed
        return parts if "test" in parts else parts | self._test_part(candidates, parts)

    def _test_part(self, candidates: list[list[str]], parts: dict[str, Part]) -> dict[str, Part]:
        known = {name for part in parts.values() for name in (*part.classes, *part.folders.values())}
        for folders in candidates:
            found = [part for name in folders if (part := self._labelled(name, set(), known)) and part.labels]
            if len(found) > 1:
                raise UserError(
                    f"{self.root} has several test parts: {some([part.origin for part in found])}. "
                    "Choose with `data.test_part`."
                )
            if found:
                return {"test": found[0]}
        if self.reading.test_part:
            self.findings.warnings.append(f"{candidates[0][0]} has no labels, so it cannot be the test part.")
        return {}

    def _labelled(self, folder: str, taken: set[str], known: set[str] | None = None) -> Part | None:
        """The images in `folder` that are not `taken`, labelled by their folders or by metadata files."""
        names = [path[len(folder) :] for path in self.images if path.startswith(folder) and path not in taken]
        if not names:
            return None
        bare, level = Part(folder or f"{self.root.name}/", folder, names), self.reading.class_level
        described = self._described(bare) if level is None else None
        if described and self.reading.label_column:
            return self._using(described)
        try:
            part = by_folders(bare, level, known)
        except UserError:
            if described:
                return self._using(described)
            if known == set():  # it would not be used
                return bare
            raise
        if described and not part.labels:
            return self._using(described)
        if described:
            owners = dict(zip(part.paths, part.labels or (), strict=True))
            if not group_alike([owners[path] for path in described.paths], described.labels or []):
                raise UserError(
                    f"The folders in {self.root / folder} and {described.origin} give different classes. Set "
                    "`data.label_column` to use that file's labels, or `data.class_level` to use the folders."
                )
            self._using(described)
        if level is None and known is None and (warning := merged_folders(part)):
            self.findings.warnings.append(warning)
        return part

    def _using(self, described: Part) -> Part:
        paths = set(described.paths)
        self.used |= {file.path for file, rows in self._metadata if not paths.isdisjoint(rows)}
        return described

    def _described(self, part: Part) -> Part | None:
        """The images of `part` that Hugging Face's metadata files give labels."""
        wanted = set(part.paths)
        found = [(file, path, row) for file, rows in self._metadata for path, row in rows.items()]
        found = [(file, path, row) for file, path, row in found if path in wanted]
        if not found:
            return None
        file = found[0][0]
        listed = listed_part(file, [row for *_, row in found], [path for _, path, _ in found], self.findings)
        origin = file.path.relative_to(self.root).as_posix()
        return replace(listed, origin=origin) if listed.labels else None

    @cached_property
    def _metadata(self) -> list[tuple[LabelFile, dict[str, Row]]]:
        """Each metadata file that has labels, with its rows by their images' paths."""
        found = []
        for name in self.others:
            if posixpath.basename(name).lower() not in _METADATA:
                continue
            try:
                file = read_label_file(self.root / name, self.reading)
                labelled = self._present(name, [row for row in file.rows if row.label not in WITHHELD])
                paths = self.finder.locate(file.path, labelled, "train_part", posixpath.dirname(name))
                listed_part(file, labelled, paths, Findings())  # refuses an image with two labels
            except UserError as error:
                if self.reading.label_column:
                    raise
                self.findings.warnings.append(f"{name} is not used. {error}")
                self.used.add(self.root / name)
                continue
            if any(row.part in HELD_OUT for row in labelled) and any(row.part == "train" for row in labelled):
                self.findings.warnings.append(
                    f"{name} names each image's part, and that column is not used. To use it, name the file "
                    "as `data.train_list`."
                )
            found.append((file, dict(zip(paths, labelled, strict=True))))
        return found

    def _present(self, name: str, rows: list[Row]) -> list[Row]:
        """A broken image may have been removed, and that must not cost the labels of the others."""
        kept = [row for row in rows if self.finder.at(posixpath.dirname(name), row.path)]
        if kept and len(kept) < len(rows):
            gone = sorted({row.path for row in rows} - {row.path for row in kept})
            self.findings.warnings.append(f"{name} names missing images ({len(gone):,}): {some(gone, 3)}.")
        return kept or rows
