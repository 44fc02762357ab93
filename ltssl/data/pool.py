"""The pool: unlabelled images beside the training set, which a component may add to an epoch."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps

from ltssl.data.decode import FULL_DEPTH, depth_of
from ltssl.data.image_set import ArraySet, ImageSet
from ltssl.data.readers.image_files import FoundFiles, is_image, walk
from ltssl.data.readers.label_files import listed_images
from ltssl.data.readers.parquet import LoadedShards, Shards, UnpackedShards, holds_images
from ltssl.data.streaming.stores import ArrayStore, JoinedStore
from ltssl.data.streaming.streamed_set import Store, StreamedSet, opened
from ltssl.errors import UserError

UNUSED = "unused"  # the value of `data.pool` for the images that a long-tailed cut leaves out


def read_pool(path: Path, root: Path | None, like: ImageSet) -> ImageSet:
    """Read the images at `path`, held as `like` is. A list's names start from `root` or its own folder."""
    if not path.exists():
        raise UserError(f"There is no {path}. `data.pool` takes a folder, a list, a .parquet or a .npy file.")
    store = _store(path, root)
    if len(store) == 0:
        raise UserError(f"{path} holds no images for `data.pool`.")
    if isinstance(like, StreamedSet):
        return StreamedSet(store, None, bit_depth=like.bit_depth)
    if not isinstance(like, ArraySet):
        raise UserError(f"`data.pool` cannot be joined with images in a {type(like).__name__}.")
    height, width = like.images.shape[2:]
    if isinstance(store, ArrayStore) and store.pixels.shape[1:3] == (height, width):
        return ArraySet(np.array(store.pixels).transpose(0, 3, 1, 2))
    pixels = np.empty((len(store), height, width, 3), np.uint8)
    for row in range(len(store)):
        with opened(store, row) as picture:
            image = Image.fromarray(picture.pixels(min(picture.size) / max(height, width)))
        pixels[row] = np.asarray(ImageOps.fit(image, (width, height)))
    return ArraySet(pixels.transpose(0, 3, 1, 2))


def open_images(path: Path, bit_depth: int | None = None) -> StreamedSet:
    """Open every image at `path` without labels. By default, their values give the depth."""
    if not path.exists():
        raise UserError(f"There is no {path}. Name a folder of images.")
    path = path.absolute()
    single = path.is_file() and is_image(path.parent, path.name)
    store = FoundFiles(path.parent, [path.name]) if single else _store(path, None)
    if len(store) == 0:
        raise UserError(f"{path} holds no images.")
    if bit_depth is None and isinstance(store, FoundFiles | LoadedShards):
        bit_depth = depth_of(store.peaks(np.arange(len(store))))
    return StreamedSet(store, None).of_depth(bit_depth or FULL_DEPTH)


def in_memory(images: StreamedSet, height: int, width: int, interpolation: str) -> ArraySet:
    """Decode each image whole, resized to one shape."""
    pixels = np.empty((len(images), height, width, 3), np.uint8)
    for place, row in enumerate(images.rows.tolist()):
        with opened(images.store, row, images.bit_depth) as picture:
            image = Image.fromarray(picture.pixels(min(picture.size) / max(height, width)))
        pixels[place] = np.asarray(image.resize((width, height), Image.Resampling[interpolation.upper()]))
    return ArraySet(pixels.transpose(0, 3, 1, 2))


def joined(train: ImageSet, pool: ImageSet) -> ImageSet:
    """Append the pool's images to the training set's, without labels."""
    if isinstance(train, ArraySet) and isinstance(pool, ArraySet):
        return ArraySet(torch.cat([train.images, pool.images]))
    assert isinstance(train, StreamedSet) and isinstance(pool, StreamedSet)
    return StreamedSet(JoinedStore(train, pool), None, bit_depth=train.bit_depth)


def _store(path: Path, root: Path | None) -> Store:
    if path.suffix == ".npy":
        return ArrayStore(_array(path), str(path))
    if path.suffix == ".parquet" and holds_images(path):
        return UnpackedShards(Shards([path]))
    folder = path if path.is_dir() else root or path.parent
    files = list(walk(folder))
    images = [name for name in files if is_image(folder, name)]
    if not path.is_dir():
        return FoundFiles(folder, listed_images(path, folder, images))
    shards = [folder / name for name in files if name.endswith(".parquet") and holds_images(folder / name)]
    return UnpackedShards(Shards(shards)) if shards else FoundFiles(folder, images)


def _array(path: Path) -> np.ndarray:
    try:
        pixels = np.load(path, mmap_mode="r")
    except (OSError, ValueError, EOFError) as error:
        raise UserError(f"Cannot read {path} as an array: {error}") from None
    if pixels.dtype != np.uint8 or pixels.ndim != 4 or 3 not in (pixels.shape[1], pixels.shape[3]):
        raise UserError(
            f"{path} holds {pixels.dtype} of shape {list(pixels.shape)}. A pool is uint8, of shape "
            "[n,H,W,3] or [n,3,H,W]."
        )
    return pixels if pixels.shape[3] == 3 else pixels.transpose(0, 2, 3, 1)
