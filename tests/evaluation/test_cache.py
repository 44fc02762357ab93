"""The cache of features gives what computing them would, and computes only what is new."""

import os

import numpy as np
import pytest
import torch
from torch import nn

from ltssl.augment import Augment
from ltssl.data import ArraySet
from ltssl.device import Placement
from ltssl.errors import UserError
from ltssl.evaluation import Embedder, View, cache

IMAGES = ArraySet(np.random.default_rng(0).integers(0, 256, (600, 3, 8, 8), dtype=np.uint8))
EMBED = Embedder(Augment(size=8), Placement(), cached=True)


class Counting(nn.Linear):
    """`seen` leaves out the one image by which the cache knows a network."""

    seen, gain, stop = 0, 1.0, 10**6

    def forward(self, x):
        if self.seen >= self.stop:
            raise KeyboardInterrupt
        self.seen += len(x) * (len(x) > 1)
        return super().forward(x.flatten(1)) * self.gain


@pytest.fixture
def net(tmp_path, monkeypatch):
    monkeypatch.setenv("LTSSL_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("LTSSL_CACHE_GB")
    torch.manual_seed(0)
    return Counting(192, 5)


def computed(net, images=IMAGES, embed=EMBED, **how):
    """How many images passed through the network. The features must be right."""
    net.seen = 0
    found, seen = embed(net, images, **how), net.seen
    torch.testing.assert_close(found, Embedder(embed.augment, Placement())(net, images, **how))
    return seen


def test_only_new_images_are_embedded_in_any_order(net):
    assert computed(net, IMAGES.subset(range(0, 600, 2))) == 300
    assert computed(net, IMAGES.subset([*range(599, -1, -1), 4, 4])) == 300
    assert computed(net) == 0


def test_random_views_are_those_of_no_cache(net):
    assert computed(net, IMAGES.subset(range(300)), view=View()) == 300
    assert [computed(net, view=View()), computed(net, view=View())] == [344, 0]
    assert computed(net, view=View(), draw=1) == computed(net, view=View(pad=1)) == computed(net) == 600


def test_no_entry_outlives_a_change_of_weights_behaviour_or_preprocessing(net):
    computed(net)
    net.gain = 1.01
    assert computed(net) == 600
    net.bias.data[0] += 1e-7
    assert computed(net) == 600
    assert computed(net, embed=Embedder(Augment(size=8, mean=(0, 0, 0)), Placement(), cached=True)) == 600
    assert computed(net, embed=Embedder(Augment(size=8), Placement(), cached=True, code=(2,))) == 600


@pytest.mark.parametrize("damage", ["cut", "flipped", "rewritten", "emptied"])
def test_a_damaged_file_is_replaced(net, damage):
    computed(net)
    (path,) = cache.stored()
    content, arrays = bytearray(path.read_bytes()), dict(np.load(path))
    content[-2000] ^= 1
    path.write_bytes({"cut": content[:9000], "flipped": content}.get(damage, b""))
    if damage == "rewritten":
        np.savez(path, **arrays | {"features": arrays["features"] + 1})
    assert [computed(net), computed(net)] == [600, 0]


def test_an_interrupted_extraction_goes_on(net):
    net.stop = 512
    with pytest.raises(KeyboardInterrupt):
        EMBED(net, IMAGES)
    del net.stop
    assert computed(net) == 88


def test_the_limit_removes_what_has_gone_unused_longest(net, monkeypatch):
    def a_minute_later(part):
        for path in cache.stored():  # a file system's clock is too coarse to order these calls
            os.utime(path, (path.stat().st_mtime - 60,) * 2)
        return computed(net, part)

    monkeypatch.setenv("LTSSL_CACHE_GB", "18e-6")
    first, second, third = (IMAGES.subset(range(start, start + 200)) for start in (0, 200, 400))
    assert [a_minute_later(part) for part in (first, second, first, third)] == [200, 200, 0, 200]
    assert sum(cache.stored().values()) <= 18_000
    assert [a_minute_later(part) for part in (first, second)] == [0, 200]
    monkeypatch.setenv("LTSSL_CACHE_GB", "much")
    with pytest.raises(UserError, match="number of gigabytes"):
        computed(net)


def test_clearing_leaves_the_users_files(net, cli, tmp_path):
    computed(net)
    (mine := tmp_path / "cache/features/mine.npz").write_text("mine")
    assert "10 GB" in cli("cache").out and "Removed" in cli("cache", "--clear").out
    assert list(mine.parent.iterdir()) == [mine] and computed(net) == 600


def test_a_cache_that_cannot_be_written_stops_nothing(net, tmp_path):
    (tmp_path / "cache").write_text("a file")
    assert [computed(net), computed(net)] == [600, 600]
