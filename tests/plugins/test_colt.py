"""COLT against loops, and epochs whose images a component chooses."""

import math

import numpy as np
import pytest
import tiny
import torch
import trees
from engine.test_resume import signal_at
from PIL import Image

import ltssl
from ltssl import Batch, Epoch, Output, SampleState, Setup
from ltssl.checks import Trial
from ltssl.checks.trial import trained
from ltssl.data import ArraySet, Crop
from ltssl.data.pool import joined, read_pool
from ltssl.data.streaming.stores import ArrayStore
from ltssl.data.streaming.streamed_set import StreamedSet
from ltssl.formats import read_history
from ltssl.methods.simclr import SimCLR
from ltssl.ops.clusters import cluster_centres
from ltssl.plugins.colt import COLT

COLT_RUN = tiny.CONFIG | dict(
    data=dict(subsample=0.25, pool="unused"),
    plugins=dict(colt=dict(budget=40, start=0, interval=0.5), s2la={}),
)


def colt(**arguments):
    return COLT(Setup(4, 100, 10, 0, None, num_pool=60, resumed=False), **arguments)


def probabilities(z, view, i):
    z = (z / z.norm(dim=-1, keepdim=True)).numpy()
    others = [(v, j) for v in (0, 1) for j in range(z.shape[1]) if (v, j) != (view, i)]
    e = {key: math.exp(z[view, i] @ z[key] / 0.2) for key in others}
    return {key: value / sum(e.values()) for key, value in e.items()}


def test_the_domain_loss_and_the_tail_score():
    torch.manual_seed(0)
    plugin, z, index = colt(negatives=3), torch.randn(2, 6, 4), torch.tensor([3, 50, 7, 99, 0, 39])
    pooled, losses, scores = (index >= 40).tolist(), [], []
    for i in range(6):
        both = [probabilities(z, view, i) for view in (0, 1)]
        losses.append(np.mean([[-math.log(p[k]) for k in p if pooled[k[1]] == pooled[i]] for p in both]))
        scores.append(sum(sorted((both[0][k] + both[1][k]) / 2 for k in both[0] if k[1] != i)[-3:]))
    out = Output(torch.zeros(6), z)
    np.testing.assert_allclose(plugin(Batch(z, index), out), losses, rtol=1e-5)
    assert not plugin(Batch(z, index % 40), out).any()
    plugin.update(index, out)
    np.testing.assert_allclose(plugin.crowding.value[index], scores, rtol=1e-5)


def test_the_selection():
    torch.manual_seed(0)
    plugin = colt(budget=25, clusters=4, start=0.2, interval=0.3)
    z = {name: torch.nn.functional.normalize(torch.randn(n, 4)) for name, n in (("train", 40), ("pool", 60))}
    plugin.crowding.update(torch.arange(40), m := torch.rand(40), 0)
    centres, members = cluster_centres(z["train"], 4, spread=True)
    assert torch.equal(torch.cdist(z["train"], centres).argmin(1), members)
    means = np.array([float(m[members == c].mean()) for c in range(4)])
    weights = np.exp(-(means - means.mean()) / means.std(ddof=1))
    shares, taken = [int(25 * w / weights.sum()) for w in weights[:3]], []
    for centre, share in zip(centres, [*shares, 25 - sum(shares)], strict=True):
        free = [j for j in range(60) if j not in taken]
        taken += sorted(free, key=lambda j: -float(z["pool"][j] @ centre))[:share]
    chosen = [plugin.epoch_images(Epoch(n, 10, None, z.get), torch.arange(40)).tolist() for n in (1, 2)]
    assert chosen == [[*range(40)], [*range(40), *sorted(40 + j for j in taken)]]
    z["pool"] = -z["pool"]
    later = [plugin.epoch_images(Epoch(n, 10, None, z.get), torch.arange(40)).tolist() for n in (4, 5)]
    assert later[0] == chosen[1] != later[1] and colt().budget == 60


def test_s2las_prior_counts_only_the_images_in_use():
    loop = Trial.of("simclr", {"type": "colt", "budget": 5}, options={"plugins.s2la": {}}).loop()
    trained(loop, 3)
    s2la = loop.learner.plugins["s2la"]
    s2la.memory.seen.fill_(True)
    loop.begin_epoch()
    counts = s2la.memory.value[loop.feed.chosen].argmax(1).bincount(minlength=100)
    assert len(s2la.memory.seen) == 75 and counts.sum() == 55
    torch.testing.assert_close(s2la.prior, counts / 55)


def test_a_run_resumes_across_a_reselection_and_its_row_is_marked(cli, monkeypatch):
    config = tiny.write("colt.py", COLT_RUN, runtime=tiny.CONFIG["runtime"] | dict(checkpoint_every=1))
    cli("train", config, "--work-dir", "runs/whole")
    with monkeypatch.context() as stopping:
        signal_at(stopping, 9)
        cli("train", config, "--work-dir", "stopped", status=143)
    assert tiny.checkpoint("stopped")["epoch"] == 2
    np.save("other.npy", np.zeros((50, 16, 16, 3), np.uint8))
    other = "--cfg-options", "data.pool=other.npy"
    assert "images.pool" in cli("train", config, "--work-dir", "stopped", "--resume", *other, status=1).err
    cli("train", config, "--work-dir", "stopped", "--resume")
    tiny.assert_same_run("runs/whole", "stopped")
    rows = read_history("stopped/history.json")["epochs"]
    assert [row.get("steps") for row in rows] == [None, 4, 4, 4] and 0 < rows[-1]["pool/few"] < 1
    for name, plugins in (("base", []), ("steps", dict(equal_steps=dict(budget=40, start=0)))):
        ltssl.train(COLT_RUN | dict(plugins=plugins), work_dir=f"runs/{name}")
    text = cli("leaderboard", "runs").out
    assert text.count("###") == 1 and "COLT + S²LA § ¶" in text and "equal steps ¶" in text
    assert text.count("| Improv.") == 2 and "1.25 times" in text


def test_what_cannot_use_a_pool_says_so():
    with pytest.raises(ltssl.UserError, match="Set `data.pool`"):
        ltssl.train(COLT_RUN | dict(data={}), work_dir="unused")
    with pytest.raises(ltssl.UserError, match="cannot train on the unlabelled"):
        Trial.of("supervised", "colt").loop()


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LTSSL_CACHE", str(tmp_path / "cache"))


@pytest.mark.parametrize("form", ["images", "list.txt", "pool.parquet", "first.npy", "last.npy"])
def test_every_form_of_pool_gives_the_same_pixels(tmp_path, form):
    pixels = np.random.default_rng(0).integers(256, size=(5, 8, 8, 3), dtype=np.uint8)
    (tmp_path / "images").mkdir()
    for row, image in enumerate(pixels):
        Image.fromarray(image).save(f"images/{row}.png")
    (tmp_path / "list.txt").write_text("".join(f"{row}.png 7\n" for row in range(5)))
    trees.parquet(
        tmp_path / "pool.parquet", [(0, path.read_bytes()) for path in sorted(tmp_path.glob("images/*"))]
    )
    np.save("last.npy", pixels), np.save("first.npy", pixels.transpose(0, 3, 1, 2))
    train = ArraySet(torch.zeros(2, 3, 8, 8, dtype=torch.uint8))
    both = joined(train, read_pool(tmp_path / form, tmp_path / "images", train))
    np.testing.assert_array_equal(both.images[2:].permute(0, 2, 3, 1), pixels)
    streamed = StreamedSet(ArrayStore(pixels[:2] * 0), None)
    both = joined(streamed, read_pool(tmp_path / form, tmp_path / "images", streamed))
    source = both.source(Crop(8, 1, (1, 1), (1, 1)), torch.device("cpu"), 0)
    np.testing.assert_array_equal(
        next(source.batches(torch.arange(2, 7), 5, 0))[0][0].permute(0, 2, 3, 1), pixels
    )


def test_repeats_get_their_own_crops_and_one_state():
    pixels = np.random.default_rng(0).integers(256, size=(1, 32, 32, 3), dtype=np.uint8)
    source = StreamedSet(ArrayStore(pixels), None).source(Crop(8, 1, (0.1, 1)), torch.device("cpu"), 0)
    assert len(next(source.batches(torch.zeros(4, dtype=torch.long), 4, 0))[0][0].unique(dim=0)) == 4
    state = SampleState(3)
    state.update(torch.tensor([2, 0, 2]), torch.tensor([5.0, 6, 7]), 0.5)
    assert state.value.tolist() == [6, 0, 5]


@pytest.mark.parametrize(("index", "said"), [([0] * 3, "at least one batch"), ([50] * 16, "outside the 50")])
def test_a_wrong_choice_of_images_is_an_error(register, index, said):
    class Choosing(SimCLR):
        def epoch_images(self, ctx, images):
            return index

    with pytest.raises(ltssl.UserError, match=said):
        Trial.of(register(ltssl.METHODS, "choosing", Choosing), "s2la").loop().begin_epoch()
