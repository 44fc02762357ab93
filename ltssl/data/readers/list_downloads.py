"""Published lists of images: downloaded once, verified and cached."""

import hashlib
import os
import urllib.request
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path

from ltssl.data.roots import cache_folder
from ltssl.errors import UserError
from ltssl.files import atomic

URL = (
    "https://raw.githubusercontent.com/MediaBrain-SJTU/Geometric-Harmonization/"
    "9f7057ce38438c53a8b4bff92b02e0cbb5f09e62/split"
)
SDCLR_URL = (
    "https://raw.githubusercontent.com/VITA-Group/SDCLR/f1490fce26e6bb67d2c21b450db5a6e3184e6bc3/split"
)
BCL_URL = (
    "https://raw.githubusercontent.com/MediaBrain-SJTU/BCL/a2342f86fa3e2f8c5efc5b98334126133b0b360b/split"
)
_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class Published:
    """A list's path under `url`, and its git blob id."""

    path: str
    blob: str
    url: str = URL


IMAGENET = {
    "train": Published("ImageNet_LT/ImageNet_LT_train.txt", "a063f095fcd475db4cf8b0658c4b73955535bbf9"),
    "probe": Published(
        "ImageNet_LT/ImageNet_split1_test_100shot.txt", "573a72364bf362caf3135607d07a55b1ed1dfff6"
    ),
    "test": Published("ImageNet_LT/ImageNet_LT_test.txt", "76a2fb9749d6cd29e765cc4f8c270f2504131e2f"),
}
PLACES = {
    "train": Published("Places_LT/Places_LT_train.txt", "6392252f8ae867bc8a5e841cc1b29e5b8ef4b636"),
    "probe": Published(
        "Places_LT/Places_split1_test_100shot.txt", "0e664217ce7aafd6f84fd45b10b4ccedc739cb27"
    ),
    "test": Published("Places_LT/Places_val.txt", "c8e49df7c2cad8cdad7974724d37e40be74a846e"),
}
IMAGENET100 = {
    role: Published(f"imagenet-100/{name}.txt", blob, SDCLR_URL)
    for role, name, blob in (
        ("train", "imageNet_100_LT_train", "d6329e5180f805c53ef70836f6b40abc74dcadc4"),
        ("balanced", "imageNet_100_BL_train", "c100809c30bb470eb7ccf344760d6cea0066a918"),
        ("probe", "ImageNet_100_train", "e5d699dd72aa0a125d42cc81e4dacd1049aa2123"),
        ("few", "imageNet_100_sub_balance_train_0.01", "7e29e5943614985524b692af2e5f715c3ca269a5"),
        ("validation", "ImageNet_100_val", "4b580a0c2f3ddf9acf75c6a2cbbb101c3c2431a5"),
        ("test", "ImageNet_100_test", "d57bf12fb49e8117a3cbd6939d948426593e624c"),
    )
}
PROBE_SHOTS = 100


def blob_id(content: bytes) -> str:
    """Return what `git hash-object` prints."""
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()


def fetch(wanted: Published, role: str, given: str | None = None) -> Path:
    """Return the user's `given` list for a split's `role`, or else the `wanted` one, cached and verified."""
    if given:
        return Path(given).expanduser()
    path = cache_folder("splits") / Path(wanted.path).name
    if os.path.isfile(path) and blob_id(path.read_bytes()) == wanted.blob:
        return path
    url = f"{os.environ.get('LTSSL_SPLITS_URL', wanted.url).rstrip('/')}/{wanted.path}"
    stale = f"{path} is not the published list. " if os.path.isfile(path) else ""
    remedy = (
        f"Fetch it elsewhere and save it, unchanged, as {path}; or set `data.{role}_list` to a local list."
    )
    try:
        with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
            content = response.read()
    except (OSError, HTTPException, ValueError) as error:
        raise UserError(f"{stale}Cannot download {url} ({error}). {remedy}") from None
    if blob_id(content) != wanted.blob:
        raise UserError(f"{stale}The download of {url} does not match its checksum. {remedy}")
    try:
        with atomic(path) as partial:
            partial.write_bytes(content)
    except OSError as error:
        raise UserError(
            f"Cannot save {path}: {error.strerror}. Set LTSSL_CACHE to a writable folder."
        ) from None
    return path
