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


def weights_file(source: str, names: Sequence[str] = WEIGHTS) -> Path:
    """The first of `names` that the folder or repository `source` has."""
    if found := next(filter(None, (_file(source, name) for name in names)), None):
        return found
    raise _lacking(source, " or ".join(names))


def settings_in(source: str, name: str, needed: bool = False) -> dict[str, Any]:
    """The content of one of its JSON files."""
    if (path := _file(source, name)) is None:
        if needed:
            raise _lacking(source, name)
        return {}
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise UserError(f"Cannot read {path}: {error}. Copy the model again.") from None


def _file(source: str, name: str) -> Path | None:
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
        if huggingface_hub.try_to_load_from_cache(repository, WEIGHTS[0]) or (
            huggingface_hub.try_to_load_from_cache(repository, WEIGHTS[1])
        ):
            return None  # the model is in the cache, and so is every file of it that was needed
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
    return UserError(f"{source} has no {what}. It must hold a model as timm or transformers saves it.")
