"""The three naturally long-tailed data sets, as small made-up copies on a loopback server."""

import hashlib
import io
import shutil
import sys
import tarfile
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from PIL import Image

from ltssl.data import Crop, fixed_split
from ltssl.data.datasets import blood_cells, fish4knowledge, plankton
from ltssl.errors import UserError

MODULES = dict(plankton=plankton, fish4knowledge=fish4knowledge, blood_cells=blood_cells)


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels.astype(np.uint8)).save(path, quality=95, subsampling=0)


def write_plankton(root, rng):
    for name, count in (("acantharia_protist", 70), ("copepod", 28), ("ephyra", 9)):
        for number in range(count):
            save(root / f"train/{name}/{number}.jpg", rng.integers(0, 256, (8, 12)))
    return root / "train"


def write_fish(root, rng):
    for species, tracks in ((1, 14), (2, 7), (3, 3)):
        for track, frame in np.ndindex(tracks, 3):
            for kind in ("fish", "mask"):
                name = f"{kind}_image/{kind}_0{species}/{kind}_{species}{track:03}_{frame}.png"
                save(root / name, rng.integers(0, 256, (6, 6, 3)))
    return root / "fish_image"


def write_smears(root, rng):
    """Each cell is a red square, as bright as its class number says. Smears 7 to 13 are copies."""
    (root / "Label").mkdir(parents=True)
    for number in range(14):
        pixels, lines = np.full((100, 300, 3), 200) + number % 7, []
        for label in range(13):
            x, y = 4 + 23 * label, 4 + 15 * (number % 7)
            pixels[y - 4 : y + 4, x - 4 : x + 4] = 20 * label, 0, 0
            lines.append(f"{x} {y} {label}\n")
        save(root / f"Dataset/{number}.jpg", pixels)
        (root / f"Label/{number}.txt").write_text("".join(lines))
    (root / "Label/14.txt").touch()
    return root


@pytest.fixture
def server(tmp_path):
    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def copyfile(self, source, target):
            """While there is a file `cut`, the connection ends halfway."""
            content = source.read()
            target.write(content[: len(content) // 2] if (tmp_path / "cut").exists() else content)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=tmp_path)) as served:
        threading.Thread(target=served.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{served.server_port}"
        served.shutdown()


@pytest.fixture
def publish(tmp_path, server, monkeypatch):
    """Make a small copy the published one. It lies in `unpacked`, and is served as `set.tar`."""

    def make(name):
        write = dict(plankton=write_plankton, fish4knowledge=write_fish, blood_cells=write_smears)[name]
        archive = MODULES[name].ARCHIVE
        files = archive.listed(write(tmp_path / "unpacked", np.random.default_rng(0)))
        with tarfile.open(tmp_path / "set.tar", "w:gz" if name == "blood_cells" else "w") as packed:
            packed.add(tmp_path / "unpacked", "top")
        changes = dict(url=f"{server}/set.tar", count=len(files), checksum=archive.checksum_of(files))
        monkeypatch.setattr(MODULES[name], "ARCHIVE", replace(archive, **changes))
        return tmp_path / "unpacked"

    return make


def parts(splits):
    return splits.train, splits.test, splits.listed_validation()


@pytest.mark.parametrize("name", MODULES)
def test_each_part_has_every_class_and_its_own_images(load, publish, name):
    splits = load(name, root=publish(name), probe_shots=2)
    for part in parts(splits):
        assert set(part.labels) == set(range(len(splits.class_names)))
    assert sum(len(set(part.digests())) for part in parts(splits)) == len(
        {digest for part in parts(splits) for digest in part.digests()}
    )
    assert set(splits.probe.names()) <= set(splits.train.names())
    assert set(np.bincount(splits.probe.labels)) == {2}


def test_training_keeps_the_natural_frequencies_and_five_of_each(load, publish, monkeypatch):
    monkeypatch.setattr(fixed_split, "_TRAINING_IMAGES", 36)
    splits = load("plankton", root=publish("plankton"))
    assert [np.bincount(part.labels).tolist() for part in parts(splits)] == [
        [23, 9, 5],
        [20, 8, 3],
        [10, 4, 1],
    ]
    assert splits.train.fingerprint() == "68dd2be0dfb10864"  # the rule must not move under the shared records


def test_a_track_is_in_one_part(load, publish):
    splits = load("fish4knowledge", root=publish("fish4knowledge"))
    tracks = [{name.rpartition("_")[0] for name in part.names()} for part in parts(splits)]
    assert sum(map(len, tracks)) == len(set.union(*tracks)) == 24


def test_a_cell_is_cut_around_its_mark_even_at_an_edge(load, publish, pixels):
    splits = load("blood_cells", root=publish("blood_cells"))
    smears = [{int(name[8:].partition(".")[0]) % 7 for name in part.names()} for part in parts(splits)]
    assert sum(map(len, smears)) == 7 and sum(map(len, parts(splits))) == 14 * 12
    cells = pixels(splits.train, Crop(64, square="pad"))[0]
    assert (
        cells[:, 0, 29:35, 29:35].float().mean((1, 2)) / 20
    ).round().tolist() == splits.train.labels.tolist()
    assert cells[:, :, 0, 0].min() > 180


def test_plankton_is_known_by_its_names_wherever_it_lies(load, publish, tmp_path):
    root = publish("plankton")
    expected = load("plankton", root=root).describe()
    save(root / "train/ephyra/0.jpg", np.zeros((5, 5, 3)))
    save(root / "test/1.jpg", np.zeros((5, 5)))
    (root / "train/ephyra/._0.jpg").write_text("Finder")
    assert (
        load("plankton", root=root / "train").describe()
        == load("plankton", root=tmp_path).describe()
        == expected
    )
    (root / "train/ephyra/0.jpg").unlink()
    with pytest.raises(UserError, match="106 files .* not 107"):
        load("plankton", root=root)
    with pytest.raises(UserError, match="does not hold plankton. Log in and download train.zip"):
        load("plankton")


@pytest.mark.parametrize("name", ["fish4knowledge", "blood_cells"])
def test_a_failed_download_leaves_nothing_and_can_be_repeated(load, publish, tmp_path, sandbox, name):
    expected, archive = load(name, root=publish(name)).describe(), tmp_path / "set.tar"
    whole = archive.read_bytes()
    for served in (None, whole[: len(whole) // 3], b"<html>Please log in</html>"):
        archive.unlink() if served is None else archive.write_bytes(served)
        with pytest.raises(UserError, match=f"Cannot download {name}.*Run the command again"):
            load(name)
        assert {path.name for path in (sandbox / "data" / name).iterdir()} <= {".lock"}
    archive.write_bytes(whole)
    assert load(name).describe() == expected
    archive.unlink()
    assert load(name).describe() == expected


def test_a_download_shows_its_progress_and_survives_a_lost_connection(load, publish, tmp_path, monkeypatch):
    publish("blood_cells")
    monkeypatch.setattr(sys, "stderr", terminal := io.StringIO())
    terminal.isatty = lambda: True
    (tmp_path / "cut").touch()
    with pytest.raises(UserError, match="Cannot download blood_cells.*Run the command again"):
        load("blood_cells")
    (tmp_path / "cut").unlink()
    assert len(load("blood_cells").class_names) == 12
    assert "blood_cells:   0%|" in terminal.getvalue()


def test_a_killed_download_and_a_damaged_one_can_be_repeated(load, publish, sandbox):
    publish("fish4knowledge")
    root = sandbox / "data/fish4knowledge"
    save(root / ".partial/fish_01/fish_9_9.png", np.zeros((2, 2)))
    expected = load("fish4knowledge").describe()
    (root / "download/fish_01/fish_1000_0.png").unlink()
    with pytest.raises(UserError, match="71 files .* not 72. Move that folder away"):
        load("fish4knowledge")
    shutil.rmtree(root / "download")
    assert load("fish4knowledge").describe() == expected


@pytest.mark.parametrize("by_content", [True, False])
def test_the_rule_of_the_published_checksums(tmp_path, by_content):
    (tmp_path / "a").mkdir()
    (tmp_path / "a/1.jpg").write_bytes(b"pixels")
    archive = replace(plankton.ARCHIVE, by_content=by_content)
    key = hashlib.sha256(b"pixels").digest()[:16] if by_content else b"a/1.jpg"
    assert archive.checksum_of(archive.listed(tmp_path)) == hashlib.sha256(b"a/1.jpg\0" + key).hexdigest()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("plankton", ["3cefbfab8e61d85b", "819e944f65331b44", "ee788a11d14c8d56"]),
        ("fish4knowledge", ["ed7edd01d4a06c63", "4a42ef0e3117e79c", "441f5475a439c55d"]),
        ("blood_cells", ["66182138c3e9a3b8", "b5c16c449d4f5479", "13a4e723080459a6"]),
    ],
)
def test_the_real_splits_are_those_of_the_shared_records(load, real, name, expected):
    assert [part.fingerprint() for part in parts(load(name, root=real(name)))] == expected


def test_other_content_is_refused(load, publish, tmp_path, sandbox):
    root = publish("fish4knowledge")
    shutil.copy(root / "fish_image/fish_01/fish_1000_0.png", root / "fish_image/fish_01/fish_1000_1.png")
    with tarfile.open(tmp_path / "set.tar", "w") as packed:
        packed.add(root, "")
        packed.addfile(tarfile.TarInfo("../fish_04/fish_1_1.png"), io.BytesIO())
    for options in ({}, {"root": root}):
        with pytest.raises(UserError, match="renamed or changed"):
            load("fish4knowledge", **options)
