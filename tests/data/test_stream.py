import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import time
from contextlib import closing

import pytest
import torch
import trees

from ltssl.data import Crop, report
from ltssl.errors import UserError

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")

CPU = torch.device("cpu")
TWO_VIEWS = Crop(16, 2, (0.2, 1))


@pytest.fixture
def images(load, tmp_path):
    return load("folder", root=trees.folder(tmp_path).root).train


def children():
    return {child.pid for child in multiprocessing.active_children()}


def test_crops_depend_only_on_seed_and_index(images, pixels):
    expected = pixels(images, TWO_VIEWS, seed=3)
    assert expected.shape == (2, 18, 3, 16, 16) and expected.dtype == torch.uint8
    assert not expected[0].equal(expected[1]) and not expected.equal(pixels(images, TWO_VIEWS, seed=4))
    order = torch.tensor([17, 2, 9, 4, 0, 11, 5])
    with closing(images.source(TWO_VIEWS, CPU, 2)) as source:
        batches = list(source.batches(order, 3, 3))
        assert list(source.batches(order[:0], 3, 3)) == []
    assert [index.tolist() for _, index in batches] == [[17, 2, 9], [4, 0, 11], [5]]
    assert all(views.equal(expected[:, index]) for views, index in batches)


def test_copies_of_one_image_get_their_own_crops(images, pixels):
    views = pixels(images.subset([0, 0]), TWO_VIEWS)
    assert not views[:, 0].equal(views[:, 1])


@pytest.mark.parametrize("workers", [0, 1])
def test_the_global_generator_is_untouched(images, pixels, workers):
    before = torch.get_rng_state()
    pixels(images, TWO_VIEWS, workers)
    assert torch.get_rng_state().equal(before)


def test_workers_persist_until_closed_even_after_an_abandoned_pass(images, pixels):
    others, order = children(), torch.arange(18)
    source = images.source(TWO_VIEWS, CPU, 2)
    abandoned = source.batches(order, 2, 0)
    next(abandoned)
    workers = children() - others
    second = torch.cat([views for views, _ in source.batches(order, 4, 1)], dim=1)
    assert second.equal(pixels(images, TWO_VIEWS, seed=1))
    assert len(workers) == 2 and children() - others == workers
    source.close()
    assert children() == others
    with pytest.raises(RuntimeError, match="closed"):
        next(abandoned)


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("keep, reason", [(0, "it is empty"), (-40, "truncated"), (None, "No such file")])
def test_a_broken_image_is_named_without_a_traceback(images, pixels, tmp_path, workers, keep, reason):
    path = tmp_path / "train/class 01/0009.jpg"
    path.unlink() if keep is None else path.write_bytes(path.read_bytes()[:keep])
    others = children()
    with pytest.raises(UserError, match=f"^Cannot read {path}: .*{reason}") as caught:
        pixels(images, workers=workers)
    assert "\n" not in str(caught.value) and children() == others


def test_full_shared_memory_is_an_error_and_no_hang(images, pixels, monkeypatch):
    if multiprocessing.get_start_method() != "fork":
        pytest.skip("the patch reaches only forked workers")

    def full(tensor):
        raise RuntimeError("No space left on device")

    monkeypatch.setattr(torch.Tensor, "share_memory_", full)
    with pytest.raises(UserError, match="--shm-size"):
        pixels(images, workers=1)


def test_sets_can_be_sent_to_spawned_workers(load, pixels, tmp_path):
    listed = load("places_lt", **trees.places(tmp_path / "a", "data_256").options)
    own = [load("folder", root=trees.folder(tmp_path / kind, kind).root) for kind in ("flat", "parquet")]
    for splits in [listed, *own]:
        assert pixels(pickle.loads(pickle.dumps(splits.train))).equal(pixels(splits.train))


def test_the_report_lists_every_unreadable_image_once(load, tmp_path):
    trees.folder(tmp_path)
    broken = [trees.write(tmp_path / part / "class 00/bad.JPG", b"") for part in ("train", "val")]
    found = report(load("folder", root=tmp_path, probe_shots=99, imbalance_ratio=4), 2)
    assert found.unreadable == [f"{path}: it is empty" for path in broken]
    assert "Unreadable images: 2" in found.text and str(broken[1]) in found.text


SCRIPT = """
import multiprocessing, os, signal, sys, torch
from ltssl.data import Crop
from ltssl.data.datasets.folder import Folder

caught = []
for number in (signal.SIGINT, signal.SIGTERM):
    signal.signal(number, lambda number, frame: caught.append(number))
source = Folder(sys.argv[1]).load().train.source(Crop(8), torch.device("cpu"), 2)
seen = 0
for _, index in source.batches(torch.arange(18), 1, 0):
    if seen < 2:
        os.killpg(0, (signal.SIGINT, signal.SIGTERM)[seen])
    seen += len(index)
print(seen, len(caught), *(child.pid for child in multiprocessing.active_children()), flush=True)
if sys.argv[2] == "killed":
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.mark.parametrize("end", ["not closed", "killed"])
def test_workers_survive_signals_to_the_group_but_not_their_parent(tmp_path, end):
    command = [sys.executable, "-W", "ignore", "-c", SCRIPT, trees.folder(tmp_path).root, end]
    # The workers hold the pipes too, so this returns only once they have gone.
    done = subprocess.run(command, capture_output=True, text=True, start_new_session=True, timeout=120)
    seen, caught, *workers = done.stdout.split()
    assert (seen, caught, len(workers), done.stderr) == ("18", "2", 2, "")
    assert done.returncode == (-signal.SIGKILL if end == "killed" else 0)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_workers_memory_does_not_grow_with_epochs(images):
    def usage(pid):
        with open(f"/proc/{pid}/statm") as file:
            return int(file.read().split()[1]) * os.sysconf("SC_PAGESIZE")

    others, sizes = children(), []
    with closing(images.source(Crop(224, 2, (0.2, 1)), CPU, 1)) as source:
        for epoch in range(14):  # Each moves 5 MB.
            assert sum(len(index) for _, index in source.batches(torch.arange(18), 6, epoch)) == 18
            time.sleep(0.01)
            sizes.append(sum(map(usage, children() - others)))
    assert min(sizes[-3:]) - max(sizes[1:4]) < 10e6


@pytest.mark.gpu
def test_the_gpu_gets_the_same_batches(images, pixels):
    with closing(images.source(TWO_VIEWS, torch.device("cuda"), 2)) as source:
        views = torch.cat([views for views, _ in source.batches(torch.arange(18), 4, 0)], dim=1)
    assert views.is_cuda and views.cpu().equal(pixels(images, TWO_VIEWS))
