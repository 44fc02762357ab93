import os
import urllib.request
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import torch

from ltssl.arguments import complete
from ltssl.data import Crop
from ltssl.registry import DATASETS, lookup

REAL_DATA = os.environ.get("LTSSL_DATA")


@pytest.fixture(autouse=True)
def sandbox(tmp_path_factory, monkeypatch):
    """Default folders are empty ones, and only a loopback server can be reached."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("LTSSL_DATA", str(home / "data"))
    monkeypatch.setenv("LTSSL_CACHE", str(home / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("LTSSL_SPLITS_URL", raising=False)
    real_open = urllib.request.urlopen

    def urlopen(request, *args, **kwargs):
        if urlsplit(getattr(request, "full_url", request)).hostname != "127.0.0.1":
            raise ConnectionError("offline")
        return real_open(request, *args, **kwargs)

    monkeypatch.setattr(urllib.request, "urlopen", urlopen)
    return home


@pytest.fixture
def real():
    def find(name):
        if not REAL_DATA or not (Path(REAL_DATA) / name).exists():
            pytest.skip(f"needs $LTSSL_DATA/{name}")
        return Path(REAL_DATA).absolute() / name

    return find


@pytest.fixture
def load():
    """Build a data set as a config does, and load it."""

    def build(name, /, **options):
        options = {key: str(value) if isinstance(value, Path) else value for key, value in options.items()}
        entry = lookup(DATASETS, name)
        return entry(**complete(entry, options, "data")).load()

    return build


@pytest.fixture
def pixels():
    """A streamed set's views, [views,n,3,S,S]."""

    def read(images, crop=None, workers=0, seed=0):
        source = images.source(crop or Crop(14), torch.device("cpu"), workers)
        try:
            return torch.cat([x for x, _ in source.batches(torch.arange(len(images)), 5, seed)], dim=1)
        finally:
            source.close()

    return read


@pytest.fixture
def check_labels(pixels):
    """Assert that each painted image has the colour of the class that its label names."""
    import trees

    def check(splits):
        palette = torch.stack([torch.tensor(trees.colour(c)) for c in range(len(splits.class_names))])
        for part in splits.parts.values():
            colours = pixels(part)[0].double().mean((2, 3))
            assert torch.cdist(colours, palette).argmin(1).tolist() == part.labels.tolist()

    return check
