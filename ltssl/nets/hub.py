"""The files of a pretrained model, in a local folder or on the Hugging Face Hub."""

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import huggingface_hub
from huggingface_hub import errors

from ltssl.errors import UserError

WEIGHTS = ("model.safetensors", "pytorch_model.bin")
OPEN_CLIP = "open_clip_config.json"
_OPEN_CLIP_WEIGHTS = ("open_clip_model.safetensors", "open_clip_pytorch_model.bin")


def is_model_folder(path: Path) -> bool:
    """Whether a library saved a model in `path`. A run's folder may hold a config.json of its user's."""
    described = (path / "config.json").is_file() or (path / OPEN_CLIP).is_file()
    return described and not (path / "checkpoint.pth").exists()


def folder_of(file: Path) -> Path | None:
    """Return the folder of the saved model whose weights are `file`, if there is one."""
    named = file.name in (*WEIGHTS, *_OPEN_CLIP_WEIGHTS)
    return file.parent if named and is_model_folder(file.parent) else None


def is_open_clip(source: str) -> bool:
    """Whether a folder or repository holds its model only as open_clip saves it. Some hold it twice."""
    if file_in(source, "config.json") and any(file_in(source, name) for name in WEIGHTS):
        return False
    return file_in(source, OPEN_CLIP) is not None


def weights_file(source: str, names: Sequence[str] = ()) -> Path:
    """Return the first of `names`, or of its library's usual names, that a folder or repository has."""
    names = names or (_OPEN_CLIP_WEIGHTS if is_open_clip(source) else WEIGHTS)
    if found := next(filter(None, (file_in(source, name) for name in names)), None):
        return found
    raise _lacking(source, " or ".join(names))


def settings_in(source: str, name: str, needed: bool = False) -> dict[str, Any]:
    """Return the content of one of its JSON files."""
    if (path := file_in(source, name)) is None:
        if needed:
            raise _lacking(source, name)
        return {}
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise UserError(f"Cannot read {path}: {error}. Copy the model again.") from None


def file_in(source: str, name: str) -> Path | None:
    """Return a file of a folder or repository, which is downloaded if need be."""
    if Path(source).is_absolute():
        return path if (path := Path(source, name)).is_file() else None
    return _downloaded(source, name)


@cache
def _downloaded(repository: str, name: str) -> Path | None:
    try:
        return Path(huggingface_hub.hf_hub_download(repository, name))
    except errors.GatedRepoError:
        raise UserError(
            f"{repository} is a gated model. Accept its terms at https://huggingface.co/{repository}, and "
            "log in with `hf auth login`."
        ) from None
    except errors.LocalEntryNotFoundError as error:
        cached = (
            huggingface_hub.try_to_load_from_cache(repository, file) for file in WEIGHTS + _OPEN_CLIP_WEIGHTS
        )
        if any(isinstance(path, str) for path in cached):
            return None  # the model is in the cache, without this file
        if isinstance(error.__cause__, errors.HfHubHTTPError):
            raise _not_given(repository, error.__cause__) from None
        raise UserError(
            f"{repository} is not in the cache, and the Hugging Face Hub cannot be reached: this machine is "
            f"offline, or HF_HUB_OFFLINE is set. Run `hf download {repository} --local-dir FOLDER` where "
            "there is a network, and name that folder here."
        ) from None
    except errors.EntryNotFoundError:
        return None
    except (errors.HfHubHTTPError, errors.HFValidationError) as error:
        raise _not_given(repository, error) from None


def _not_given(repository: str, error: BaseException) -> UserError:
    return UserError(
        f"There is no file or folder at {repository}, and the Hugging Face Hub gives no model of that name: "
        f"{str(error).strip().splitlines()[0]}\nCheck the name. A private model needs `hf auth login`."
    )


def _lacking(source: str, what: str) -> UserError:
    return UserError(
        f"{source} has no {what}. It must hold a model as timm, transformers or open_clip saves it."
    )
