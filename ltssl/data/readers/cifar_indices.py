"""The five official long-tailed splits of CIFAR (Jiang et al., 2021), and BCL's probe sets for them."""

import hashlib
from pathlib import Path

import numpy as np

from ltssl.data.image_set import Integers
from ltssl.data.readers.list_downloads import BCL_URL, SDCLR_URL, Published
from ltssl.errors import UserError

# Of the training labels as bytes, in the order of the original archive.
_ORDER = {10: "2b7cd2f244873176", 100: "9f11b9f97aad759b"}
FEW_SHOTS = {10: 45, 100: 4}
# The git blob id of each file, for splits 1 to 5.
_SPLITS = {
    100: {
        "D_i": (
            "316f2de634c95ab8f36aaca1acc4cd726bc63df8",
            "a54679e729dd7ba097960e96d398d459025ef1e6",
            "3c6d7b37f733b70f87873654c4d57e8549257193",
            "e718b60fd75b776ad4789b3dff8d86e75cf553a8",
            "5b78f1b50d562fc1d4d49cb4a6e783c22078b2a8",
        ),
        "D_b": (
            "98948a952df036c6f67d175957747e5e34c8414f",
            "a6b62b534f15ca358264ff9379e4d8cc7310fff5",
            "340d9ebe7789d1baddbd6ef050d8e556fad72a21",
            "39dbb4409d06ba49c85799b549ebce622cbdad9d",
            "30bdefd7ae3ff6fce56d0f41d522eb1327a0f4c0",
        ),
        "S_b": (
            "310da21361b92b9c94f7a94bf4132b9c8d59cf7e",
            "0d856fae993042a39fad03cda9e7a8d00a9a2d73",
            "a56abe852a6b83b3bdebeb376631f784433829b2",
            "ccdb960e79563ae711d7ca1978ef03da92771b7a",
            "be38fedec6807ace43402ed89038ccb54bd37959",
        ),
        "test_100shot": (
            "c4147bdb6fd54cba99e7714ce7bc6c349ef5a9f5",
            "6959f77f07bc5b466b6289ea821291ec53f5247e",
            "ee46a7f821a4ed62dffe5172a54630b3f9a8341f",
            "525289f5a0fe6d2a7765b2d846d64b7970e92b37",
            "98bb26fef572c3cc369af89d26cf37270fc2bc73",
        ),
        "test_50shot": (
            "420eaafc0ae963b1d3f8a2704a076ebd80fadfa3",
            "5a49f15daf3f376cdfed9865f53a9c6150550ceb",
            "41bb2b25ae59df01445eb89a9fc4ba58d961d9fa",
            "e0f617d8c42d92da9cb8231d1cf1585ad1d53907",
            "4dc3459205b17bf5e5cc04e5b6c8d56b96200d94",
        ),
    },
    10: {
        "D_i": (
            "cf2dc1dafe6040dd73797345b07524b7c9b1f63a",
            "a72eeef837dfcce56f06b5a5caefa3fd78a41593",
            "b066a57821ee0d510b94e246a0fa52d34a1c835b",
            "315de63a5194c88a28ca05cb952e817630fd0d6c",
            "bbdb68e96fb8f4b08f35fcd99c0a3edb309f443a",
        ),
        "D_b": (
            "516abc8735dd7fbac01dd2ecef21ea6cb2bb4231",
            "cb2fc7538d70b463ebede108a04f22e79b96143b",
            "823099d61253a31fc9f37ed0d779d972cc256d55",
            "0d1a42a936d53607c8a77e199d931d07bd71b263",
            "99277b4f5694fd52f63d5c5e756f5c50f1de6b9d",
        ),
        "S_b": (
            "4e2eabc01294e438e2baa2836b74f51b4094f642",
            "52bdfa3365386e4ae3a4eb770b0c83f05bbd66bb",
            "94af4ab3e86466219a22bc191ef15a26ff30e3b0",
            "79b1469917aabd7e38fcdbd7756ad2ff7aee7a20",
            "08346c4938eae7010890b10ed2a6a6f163c5d863",
        ),
    },
}
_WHOLE = {
    100: {
        "train": "76a860f4d467bc0381c3311b45780c942520becd",
        "val": "1d071306e2f4b12957cee26e20c9728b1edc3ab6",
    },
    10: {
        "train": "4197e1b718eec3a4d6883678618a5aabc1241520",
        "val": "e41512eb87f53a3df1ef76858a0b0a27562e766a",
    },
}


def require_original_order(labels: Integers, classes: int, root: Path) -> None:
    if hashlib.sha256(labels.astype(np.uint8).tobytes()).hexdigest()[:16] != _ORDER[classes]:
        raise UserError(
            f"The images in {root} are not in the order of the original CIFAR-{classes} archive. Index files "
            "count in that order, so here they would give a nearly balanced set of other images. Use "
            f"cifar-{classes}-python.tar.gz, which is downloaded if no --data-root is given and the default "
            "folder is empty."
        )


def of_split(classes: int, split: int, kind: str) -> Published | None:
    """`kind` is the end of the file's name, such as D_i."""
    if (blobs := _SPLITS[classes].get(kind)) is None:
        return None
    name = f"cifar{classes}_imbSub_with_subsets/{'cifar100_' * (classes == 100)}split{split}_{kind}.npy"
    return Published(name, blobs[split - 1], BCL_URL if kind.startswith("test") else SDCLR_URL)


def of_all_splits(classes: int, part: str) -> Published:
    """The full probe set, `train`, or the validation list, `val`."""
    name = f"cifar{classes}/{'cifar100_' * (classes == 100)}{part}IdxList.npy"
    return Published(name, _WHOLE[classes][part], SDCLR_URL)


def read_indices(path: Path, images: int) -> Integers:
    try:
        rows = np.load(path)
    except (OSError, ValueError, EOFError) as error:
        raise UserError(f"Cannot read {path} as a .npy file of indices: {error}") from None
    whole = isinstance(rows, np.ndarray) and rows.ndim == 1 and rows.dtype.kind in "iu" and len(rows)
    if not (whole and rows.min() >= 0 and rows.max() < images):
        raise UserError(f"{path} must hold one row of whole numbers from 0 to {images - 1:,}.")
    return rows.astype(np.int64)
