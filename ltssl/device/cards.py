"""Choosing the device, and explaining a GPU that cannot be used or has run out of memory."""

import gc
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from ltssl.errors import UserError
from ltssl.logs import warn_once

_DRIVERS = {"12": 525, "13": 580}  # the oldest Linux driver for each major version of CUDA
_BUILDS = "https://pytorch.org/get-started/locally/"


def choose_device(wanted: str, cpu_fallback: bool = False, index: int | None = None) -> torch.device:
    """The device for `runtime.device` and `runtime.cpu_fallback`. `index` defaults to this rank's GPU."""
    count = 0 if wanted == "cpu" else torch.cuda.device_count()
    if not count:
        if wanted == "cuda":
            raise UserError(
                "runtime.device=cuda, but torch sees no GPU. Check the driver, or leave the key out."
            )
        return torch.device("cpu")
    index = int(os.environ.get("LOCAL_RANK", 0)) if index is None else index
    problem = _driver_problem()
    if not problem and index >= count:
        raise UserError(f"More processes were started than there are GPUs. Use --nproc-per-node {count}.")
    if not (problem := problem or _card_problem(index)):
        return torch.device("cuda", index)
    if wanted == "auto" and cpu_fallback:
        warn_once(f"{problem} This run uses the CPU.")
        return torch.device("cpu")
    raise UserError(f"{problem} To use the CPU instead, pass --cfg-options runtime.device=cpu.")


def _driver_problem() -> str | None:
    """Cards are counted without starting CUDA, so with an old driver they are seen and cannot be used."""
    if torch.cuda.is_available():
        return None
    needed = _DRIVERS.get(str(torch.version.cuda).partition(".")[0])
    return (
        f"There is a GPU, but CUDA does not start, most often because the NVIDIA driver is too old. torch "
        f"{torch.__version__} is built for CUDA {torch.version.cuda}"
        f"{f', which needs driver {needed} or later' if needed else ''}; `nvidia-smi` shows yours. "
        f"Update the driver, or install torch and torchvision for an older CUDA: {_BUILDS}."
    )


def _card_problem(index: int) -> str | None:
    """A binary runs on later cards of its major version, and PTX (`compute_`) on all later cards."""
    built = [
        (found[1], divmod(int(found[2]), 10))
        for name in torch.cuda.get_arch_list()
        if (found := re.match(r"(sm|compute)_(\d+)", name))
    ]
    if not built:  # as with ROCm
        return None
    card = torch.cuda.get_device_capability(index)
    if any(version <= card and (kind == "compute" or version[0] == card[0]) for kind, version in built):
        return None
    versions = sorted({version for _, version in built})
    return (
        f"torch {torch.__version__} does not support the {torch.cuda.get_device_name(index)}: the card has "
        f"compute capability {card[0]}.{card[1]}, and this build has "
        f"{', '.join(f'{major}.{minor}' for major, minor in versions)}. Install torch and torchvision for "
        f"{'an older' if card < versions[-1] else 'a newer'} CUDA: {_BUILDS}."
    )


def free_memory(device: torch.device) -> int:
    """The bytes that this process can still use on a GPU. The driver counts torch's cache as used."""
    torch.cuda.empty_cache()
    return torch.cuda.mem_get_info(device)[0]


def release_memory() -> None:
    """Hand back what abandoned work holds on the GPU. A failed step's tensors lie in reference cycles."""
    gc.collect()
    torch.cuda.empty_cache()


def is_out_of_memory(error: BaseException | None) -> bool:
    """The compiler wraps the allocator's error, and the driver has one of its own."""
    return error is not None and (
        isinstance(error, torch.OutOfMemoryError)
        or "CUDA error: out of memory" in str(error)
        or is_out_of_memory(error.__cause__ or error.__context__)
    )


@contextmanager
def explaining_memory(remedy: str) -> Iterator[None]:
    """Turn a GPU's lack of memory into an error that gives `remedy`."""
    try:
        yield
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise UserError(
            f"The GPU ran out of memory. {remedy} `nvidia-smi` shows whether other processes are using it."
        ) from error
