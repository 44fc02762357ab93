from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.neighbors import NearestNeighbors

from ltssl.device import Placement
from ltssl.device.cpu.denormals import without_denormals
from ltssl.evaluation import search

CPU, GPU = torch.device("cpu"), torch.device("cuda", 0)


@pytest.mark.parametrize("engine", ["faiss", "torch"])
@settings(max_examples=25, deadline=None, derandomize=True)
@given(count=st.integers(1, 90), block=st.integers(1, 40), k=st.integers(1, 90))
def test_blocks_give_scikit_learns_neighbours(engine, count, block, k):
    generator, k = torch.Generator().manual_seed(count), min(k, count)
    bank, queries = (torch.randn(rows, 7, generator=generator) for rows in (count, 11))
    before = bank.clone()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(search, "_BANK", block)
        patch.setattr(search, "QUERIES", 4)
        similarities, rows = search.nearest(bank, queries, k, Placement(knn_engine=engine))
    distances, expected = NearestNeighbors(n_neighbors=k, metric="cosine").fit(bank).kneighbors(queries)
    assert rows.tolist() == expected.tolist()
    np.testing.assert_allclose(similarities, 1 - distances, atol=1e-6)
    assert torch.equal(bank, before)


@pytest.mark.parametrize(
    ("wanted", "device", "faiss_gpus", "k", "expected"),
    [
        ("auto", CPU, 0, 200, "faiss"),
        ("auto", CPU, 1, 200, "faiss"),
        ("auto", GPU, 0, 200, "torch"),
        ("auto", GPU, 1, 200, "faiss on the GPU"),
        ("auto", GPU, 1, 4096, "torch"),
        ("faiss", GPU, 0, 200, "faiss"),
        ("torch", GPU, 1, 200, "torch"),
        ("torch", CPU, 0, 200, "torch"),
    ],
)
def test_which_engine_searches(monkeypatch, wanted, device, faiss_gpus, k, expected):
    import faiss

    used = []
    monkeypatch.setattr(faiss, "get_num_gpus", lambda: faiss_gpus)
    monkeypatch.setattr(faiss, "StandardGpuResources", object, raising=False)
    for name, label in (("knn", "faiss"), ("knn_gpu", "faiss on the GPU")):
        monkeypatch.setattr(
            faiss, name, lambda *_, label=label, **__: used.append(label) or np.ones((2, 1)), False
        )
    monkeypatch.setattr(search, "with_torch", lambda *_: used.append("torch"))
    find, at = search.engine(Placement(device, knn_engine=wanted), k)
    find(torch.ones(1, 2), torch.ones(1, 2), 1)
    assert used == [expected]
    assert at == (device if expected == "torch" else CPU)
    where = "GPU" if at == GPU or expected == "faiss on the GPU" else "CPU"
    said = search.describe_engine(Placement(device, knn_engine=wanted), k)
    assert said.startswith(f"kNN searches on the {where} with {expected[:5]}") and faiss.__version__ in said


def test_two_builds_of_faiss_are_named_with_the_command_that_mends_them(tmp_path, monkeypatch, capsys):
    for name in ("faiss_cpu", "faiss_gpu"):
        (tmp_path / f"{name}-1.0.dist-info").mkdir()
        (tmp_path / f"{name}-1.0.dist-info/METADATA").write_text(f"Name: {name}\nVersion: 1.0\n")
    monkeypatch.syspath_prepend(tmp_path)
    search.load_faiss.__wrapped__()
    command = capsys.readouterr().err.split("`")[1]
    assert command in (Path(__file__).parents[2] / "docs/guides/gpus.md").read_text()


def test_every_thread_of_the_probe_flushes_denormals_and_the_callers_do_not():
    def survivors():
        return int((torch.full((2**18,), 1e-30) * 1e-10).view(torch.int32).count_nonzero())

    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        assert survivors() == 2**18
        with without_denormals(CPU) as run:
            assert run(torch.get_num_threads) == 2
            assert run(survivors) == 0
        assert survivors() == 2**18
    finally:
        torch.set_num_threads(threads)
