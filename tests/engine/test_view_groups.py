"""Groups of views get the crops that they ask for, from memory and from disk."""

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps
from scipy.stats import ks_2samp
from torch import nn

import ltssl
from ltssl import UserError, ViewGroup
from ltssl.augment import Augment
from ltssl.checks import Trial
from ltssl.config import Overrides, load_config
from ltssl.config.stored import as_begun
from ltssl.data import ArraySet
from ltssl.data.decode import Picture
from ltssl.data.readers.image_files import FoundFiles
from ltssl.data.streaming.streamed_set import StreamedSet
from ltssl.device import Placement
from ltssl.engine.feed import Feed
from ltssl.engine.learner import Learner
from ltssl.engine.trial_pass import check_crop_size

SIDE, COUNT = 128, 96
BARE = dict(flip=0, jitter=0, grey=0, mean=(0, 0, 0), std=(1, 1, 1))
AREAS = {"first": (0.6, 0.7), "second": (0.3, 0.4), "local": (0.05, 0.14)}


def method_with(*main, **named):
    method = ltssl.Method(
        ltssl.MethodSetup(3, COUNT, 1, 0, None, 0, False, nn.Identity(), Augment(size=32, **BARE))
    )
    method.declare_views(*main, **named)
    return method


def areas(views):
    """Red is twice the column and green twice the row, so their slopes give the crop's sides."""
    size, levels = views.shape[-1], views.flatten(0, 1) * 255 / 2
    across, down = levels[:, 0, 4, -3] - levels[:, 0, 4, 2], levels[:, 1, -3, 4] - levels[:, 1, 2, 4]
    return (across * down * (size / (size - 5) / SIDE) ** 2).numpy()


def test_crops_have_the_areas_asked_for_and_an_image_is_decoded_once(tmp_path, monkeypatch):
    rows, columns = np.mgrid[:SIDE, :SIDE].astype(np.uint8) * 2
    pixels = np.stack([columns, rows, 0 * rows])
    Image.fromarray(pixels.transpose(1, 2, 0)).save(tmp_path / "a.png")
    decodes, decode = [], Picture.pixels
    monkeypatch.setattr(Picture, "pixels", lambda *given: decodes.append(1) or decode(*given))
    found = []
    for images in (
        StreamedSet(FoundFiles(tmp_path, ["a.png"] * COUNT), None),
        ArraySet([pixels] * np.ones((COUNT, 1, 1, 1), np.uint8)),
    ):
        torch.manual_seed(0)
        first, second = (ViewGroup(1, crop_area=AREAS[name]) for name in ("first", "second"))
        method = method_with(first, second, local=ViewGroup(6, size=16, crop_area=AREAS["local"]))
        feed = Feed(images, method, COUNT, 0, Placement())
        batch = Learner(method, {}, Placement()).batch(*next(feed.batches(0)))
        assert batch.views.shape == (2, COUNT, 3, 32, 32) and batch.groups["local"].shape == (
            6,
            COUNT,
            3,
            16,
            16,
        )
        found.append([areas(views) for views in (batch.views[:1], batch.views[1:], batch.groups["local"])])
    assert len(decodes) == COUNT
    for (low, high), streamed, resident in zip(AREAS.values(), *found, strict=True):
        assert 0.92 * low < streamed.min() and streamed.max() < 1.08 * high
        assert streamed.mean() == pytest.approx((low + high) / 2, rel=0.03)
        assert ks_2samp(streamed, resident).pvalue > 0.01


def test_a_group_has_its_own_colours_and_solarises_as_pillow_does():
    pixels = np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype=np.uint8)
    method = method_with(ViewGroup(1, crop_area=None), ViewGroup(1, crop_area=None, solarise=1))
    views = method.views(torch.tensor(pixels).permute(2, 0, 1)[None], None)[:, 0].permute(0, 2, 3, 1) * 255
    np.testing.assert_allclose(views, [pixels, ImageOps.solarize(Image.fromarray(pixels))], atol=1e-3)


def test_crops_that_cannot_be_given_are_errors():
    crops = torch.zeros(2, 4, 3, 32, 32, dtype=torch.uint8)
    assert Augment(size=32)(crops[:1]).shape[0] == 1
    for augment, views in ((Augment(size=32), 6), (Augment(size=16), 2)):
        with pytest.raises(UserError, match="declare_views"):
            augment(crops, views)
    with pytest.raises(UserError, match="named group"):
        method_with(ViewGroup(2, size=16))
    with pytest.raises(UserError, match="view.solarise"):
        method_with(ViewGroup(2, solarize=0.2))


def test_timms_vits_take_local_crops_with_no_further_key():
    dino = {"type": "dino", "local_crops": 2}
    loop = Trial.of(dino, "s2la", backbone="test_vit").loop()
    assert loop.learner.backbone(torch.zeros(1, 3, 32, 32)).shape == (1, 64)
    loop = Trial.of(dino | {"local_view": {"size": 20}}, "s2la", backbone="test_vit").loop()
    assert loop.learner.method.view_groups.named[0].augment.size == 16  # one patch
    with pytest.raises(UserError, match="dino has views of 20 px, which do not suit the backbone"):
        check_crop_size("dino", loop.learner.backbone, 20)


@pytest.mark.parametrize("method", ["dino", "swav", "msn"])
def test_a_presets_local_crops_follow_the_size(method):
    def config(**options):
        return load_config("simclr_folder", Overrides(method=method, options=options))

    smaller, own = {"augment.size": 112}, {"method.local_view.size": 96}
    sizes = [config(**keys)["method"]["local_view"]["size"] for keys in ({}, smaller, smaller | own)]
    assert sizes == [96, 48, 96]
    assert as_begun(config(**smaller), smaller, {"config": (old := config(**smaller, **own))}) == old
