"""Exact cosine search with faiss or torch, one block of the bank at a time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from ltssl.device import Placement
from ltssl.device.placement import usable_cores
from ltssl.ops import unit, world_size
from ltssl.ops.faiss_build import faiss_name, load_faiss

QUERIES = 1024  # searched at once
_BANK = 16_384  # rows that are normalised and searched at once
_FAISS_GPU_MAX_K = 2048

# The similarities and rows [Q, k] of each unit query's neighbours among unit rows.
Search = Callable[[Tensor, Tensor, int], tuple[Tensor, Tensor]]


@contextmanager
def on_all_cores() -> Iterator[None]:
    """torchrun gives each rank one thread, but the others only wait while the first one searches."""
    faiss = load_faiss()
    both = {
        faiss.omp_set_num_threads: faiss.omp_get_max_threads(),
        torch.set_num_threads: torch.get_num_threads(),
    }
    before = both if world_size() > 1 else {}
    for set_threads in before:
        set_threads(usable_cores())
    try:
        yield
    finally:
        for set_threads, threads in before.items():
            set_threads(threads)


@on_all_cores()
def nearest(bank: Tensor, queries: Tensor, k: int, placement: Placement) -> tuple[Tensor, Tensor]:
    """The similarities and rows [Q, k] of each query's `k` neighbours, nearest first, on the CPU."""
    search, device = engine(placement, k)
    similarities = torch.full((len(queries), k), -torch.inf, device=device)
    rows = torch.zeros(len(queries), k, dtype=torch.long, device=device)
    queries = unit(queries.to(device))
    for first in range(0, len(bank), _BANK):
        block = unit(bank[first : first + _BANK].to(device))
        for some, best, where in zip(*(x.split(QUERIES) for x in (queries, similarities, rows)), strict=True):
            found, at = search(some, block, min(k, len(block)))
            kept, order = torch.cat([best, found], 1).topk(k)
            where.copy_(torch.cat([where, at + first], 1).gather(1, order))
            best.copy_(kept)
    return similarities.cpu(), rows.cpu()


def _choice(placement: Placement, k: int) -> tuple[bool, bool]:
    """Whether faiss searches, and whether the search is on a GPU."""
    on_gpu = placement.device.type == "cuda"
    faiss_on_gpu = on_gpu and load_faiss().get_num_gpus() > 0 and k <= _FAISS_GPU_MAX_K
    if placement.knn_engine == "torch" or (placement.knn_engine == "auto" and on_gpu and not faiss_on_gpu):
        return False, on_gpu
    return True, faiss_on_gpu


def describe_engine(placement: Placement, k: int) -> str:
    by_faiss, on_gpu = _choice(placement, k)
    library = faiss_name() if by_faiss else f"torch, not {faiss_name()}"
    return f"kNN searches on the {'GPU' if on_gpu else 'CPU'} with {library}."


def engine(placement: Placement, k: int) -> tuple[Search, torch.device]:
    """The search that `runtime.knn_engine` asks for, and the device that it takes its tensors on."""
    by_faiss, on_gpu = _choice(placement, k)
    if not by_faiss:
        return with_torch, placement.device
    faiss = load_faiss()
    resources = faiss.StandardGpuResources() if on_gpu else None

    def with_faiss(queries: Tensor, block: Tensor, k: int) -> tuple[Tensor, Tensor]:
        arrays, metric = (queries.numpy(), block.numpy()), faiss.METRIC_INNER_PRODUCT
        if resources is None:
            found = faiss.knn(*arrays, k, metric=metric)
        else:
            found = faiss.knn_gpu(resources, *arrays, k, metric=metric, device=placement.device.index)
        return torch.from_numpy(found[0]), torch.from_numpy(found[1])

    return with_faiss, torch.device("cpu")


def with_torch(queries: Tensor, block: Tensor, k: int) -> tuple[Tensor, Tensor]:
    return (queries @ block.T).topk(k, sorted=False)
