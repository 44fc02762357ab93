"""The files of a published data set: found on disk or downloaded, and verified."""

import hashlib
import shutil
import tarfile
import urllib.request
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path, PurePosixPath

import numpy as np
from filelock import FileLock
from tqdm import tqdm

from ltssl.data.readers.image_files import FoundFiles, ListedFiles, Names
from ltssl.data.roots import default_root
from ltssl.errors import UserError
from ltssl.logs import log

_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class Archive:
    """The `count` files that match `patterns`, each FOLDER/FILE, beside the folder `landmark`.

    `checksum` covers their names and, if `by_content`, their bytes. `url` is a tar file unless `login`.
    """

    name: str
    url: str
    landmark: str
    patterns: tuple[str, ...]
    count: int
    checksum: str
    by_content: bool = True
    login: bool = False

    def files(self, given: str | None) -> ListedFiles:
        """Find them in the folder `given`, or else in the default one, which is filled on first use."""
        root = default_root(self.name) if given is None else Path(given).expanduser().absolute()
        downloads = given is None and not self.login
        if downloads and not any(self._folders(root)):
            self._download(root)
        problem = f"{root} does not hold {self.name}."
        for folder in self._folders(root):
            if self.checksum == self.checksum_of(files := self.listed(folder)):
                return files
            problem = f"{folder} is not the published {self.name}: {self._difference(files)}."
        remedy = "Move that folder away, and ltssl downloads the set again." if downloads else self._by_hand
        raise UserError(f"{problem} {remedy}")

    def listed(self, folder: Path) -> ListedFiles:
        """Return the files that match, except hidden and empty ones."""
        found = (path for pattern in self.patterns for path in folder.glob(pattern))
        names = [
            f"{path.parent.name}/{path.name}" for path in found if path.is_file() and path.stat().st_size
        ]
        names = sorted(name for name in names if "/." not in f"/{name}")
        return (
            FoundFiles(folder, names) if self.by_content else ListedFiles(Names(names), f"{folder}/".__add__)
        )

    @staticmethod
    def checksum_of(files: ListedFiles) -> str:
        checksum = hashlib.sha256()
        for row, key in enumerate(files.keys(np.arange(len(files)))):
            checksum.update(files.names.encoded(row) + b"\0" + key)
        return checksum.hexdigest()

    @property
    def _by_hand(self) -> str:
        how = "Log in and download train.zip from" if self.login else "You can download"
        return f"{how} {self.url}, unpack it, and pass that folder as --data-root."

    def _difference(self, files: ListedFiles) -> str:
        if len(files) != self.count:
            return f"it has {len(files):,} files like {' and '.join(self.patterns)}, not {self.count:,}"
        return "some files were renamed or changed"

    def _folders(self, root: Path) -> Iterator[Path]:
        """Yield each folder that may hold the files. Unpacking adds up to two levels."""
        for levels in ("", "[!.]*/", "[!.]*/[!.]*/"):
            yield from (found.parent for found in sorted(root.glob(levels + self.landmark)) if found.is_dir())

    def _download(self, root: Path) -> None:
        """Unpack into a hidden folder, which gets its name only once it is verified."""
        partial = root / ".partial"
        try:
            root.mkdir(parents=True, exist_ok=True)
            with FileLock(root / ".lock"):
                if any(self._folders(root)):  # another process was first
                    return
                try:
                    shutil.rmtree(partial, ignore_errors=True)
                    self._unpack(partial)
                    if self.checksum != self.checksum_of(files := self.listed(partial)):
                        raise ValueError(self._difference(files))
                    partial.rename(root / "download")
                finally:
                    shutil.rmtree(partial, ignore_errors=True)
        except (OSError, HTTPException, ValueError, EOFError, tarfile.TarError, zlib.error) as error:
            raise UserError(
                f"Cannot download {self.name} to {root}: {error}. Run the command again. {self._by_hand}"
            ) from None

    def _unpack(self, folder: Path) -> None:
        log.info(f"Downloading {self.url}")
        with (
            urllib.request.urlopen(self.url, timeout=_TIMEOUT_SECONDS) as response,
            tqdm.wrapattr(response, "read", response.length, desc=self.name, disable=None) as stream,
            tarfile.open(fileobj=stream, mode="r|*") as archive,
        ):
            for member in archive:
                name = PurePosixPath(member.name)
                wanted = member.isfile() and ".." not in name.parts and any(map(name.match, self.patterns))
                if wanted and (content := archive.extractfile(member)):
                    path = folder / name.parent.name / name.name
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(content.read())
