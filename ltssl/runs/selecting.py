"""Choosing the images of a user's folder to label next, and writing them down."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np
from torch import nn

from ltssl.config import Config, Overrides, data_section, merged, nested
from ltssl.data.datasets.folder import Folder
from ltssl.data.layout.words import HELD_OUT, split_of
from ltssl.data.loading import dataset_of
from ltssl.data.manifest import Manifest
from ltssl.data.readers.image_files import FoundFiles
from ltssl.data.splits import Splits
from ltssl.data.streaming.streamed_set import UnreadableImage
from ltssl.data.streaming.workers import explaining_workers
from ltssl.device import place
from ltssl.errors import UserError, some
from ltssl.files import check_output, explaining_write, is_foreign, write_text
from ltssl.logs import log
from ltssl.registry import RULES, lookup
from ltssl.runs.backbones import load_any
from ltssl.runs.features import embedder_of
from ltssl.runs.images import as_run_knows
from ltssl.runs.run import Run
from ltssl.selection import select
from ltssl.selection.candidates import Candidates, candidates
from ltssl.selection.choosing import check_request
from ltssl.selection.sheets import contact_sheet, is_contact_sheet, is_unfilled, label_sheet, listed_beside


@explaining_workers()
def select_images(
    given: str | Path, overrides: Overrides, out: Path, count: int, rule: str, share: float | None, seed: int
) -> str:
    """Write the file to fill in and its contact sheet. Returns what to tell the user."""
    check_request(count, seed)
    if share is not None and not 0 <= share <= 1:
        raise UserError(f"--test-share must be from 0 to 1, not {share:g}.")
    _check_files(out)
    options = nested(overrides.options)
    keys = options.pop("data", {})
    run, backbone = load_any(given, None, replace(overrides, data_root=None, options=options))
    lookup(RULES, rule)
    section = _section(run, keys, overrides.data_root)
    folder = dataset_of(section)[0]
    folder.layout = replace(folder.layout, unread=(out,))
    manifest = folder.read()
    if run.training and run.config["data"]["type"] == "folder":
        manifest = _with_tests_of(run, manifest, section)
    manifest.findings.ask()
    manifest = manifest.divided(folder.test_share, folder.cut.seed)
    if not isinstance(store := manifest.images.store, FoundFiles):
        raise UserError("A file of labels cannot name images inside parquet files. Save them as image files.")

    found, features = _embedded(run, backbone, manifest, listed_beside(out), count, share, seed)
    rows, chosen = np.append(found.known, found.free), found.free[:0]
    if wanted := count - len(found.test):
        labels, groups = manifest.labels[rows], manifest.named_groups[rows]
        chosen = rows[select(features, wanted, rule=rule, labels=labels, groups=groups, seed=seed)]
    # The tests are spread evenly, so that someone who stops early has labelled their share of them.
    places = np.linspace(0, wanted, len(found.test) + 1)[1:].round().astype(int)
    order = np.insert(chosen, places, found.test)
    images, splits = manifest.images.subset(order), np.where(np.isin(order, found.test), "test", "").tolist()
    page, table = contact_sheet(images, splits), label_sheet(images, splits)
    _check_files(out)  # again, since embedding can take hours
    for path, text in ((out.with_suffix(".html"), page), (out, table)):
        with explaining_write(path):
            write_text(path, text)
    return _summary(manifest, found, wanted, rule, out, _next_step(folder, store.root, out))


def _check_files(out: Path) -> None:
    if out.suffix.lower() != ".csv" or split_of(out.name) in HELD_OUT:
        raise UserError(f"Cannot write {out}: it must end in .csv, and not be named like a test split.")
    for path, is_own in ((out, is_unfilled), (out.with_suffix(".html"), is_contact_sheet)):
        if is_foreign(path, is_own):
            raise UserError(
                f"{path} holds labels or other work of yours, so it is never replaced. Give each round a "
                "new name with --out."
            )
        check_output(path, is_own)


def _with_tests_of(run: Run, manifest: Manifest, section: Config) -> Manifest:
    known = as_run_knows(manifest, section, run.training, run.folder, run.learned)
    return known if known.rows["trained"].any() else manifest  # that run may be about another folder


def _section(run: Run, keys: dict[str, object], root: str | Path | None) -> Config:
    """A run on a folder reads it as it did. Of any other run, only the network is used."""
    stored = run.config["data"] if run.config["data"]["type"] == "folder" else {"type": "folder"}
    section = data_section(merged({"data": stored}, {"data": keys})["data"], root)
    if section["type"] != "folder" or not section["root"]:
        raise UserError("ltssl chooses among the images of a folder. Name it with --data-root.")
    return section


def _embedded(
    run: Run,
    backbone: nn.Module,
    manifest: Manifest,
    listed: set[str],
    count: int,
    share: float | None,
    seed: int,
) -> tuple[Candidates, np.ndarray]:
    """Embed the known rows and then the free ones, passing over unreadable images."""
    images = manifest.images

    def without(broken: Collection[int]) -> tuple[Candidates, np.ndarray]:
        found = candidates(manifest, listed, broken, count, share, seed)
        needed = images.subset(np.concatenate([found.known, found.free, found.test]))
        embed = embedder_of(run, backbone, Splits("", needed, None, None, [], {}))
        return found, embed(backbone, needed).numpy()[: len(found.known) + len(found.free)]

    try:
        return without(())
    except UnreadableImage:
        broken = images.unreadable(place(run.config["runtime"], training=False).workers)
    log.warning(f"Passed over {len(broken):,} unreadable images: {some(list(broken.values()), 3)}")
    return without(broken)


def _next_step(folder: Folder, root: Path, out: Path) -> str:
    if (listed := folder.layout.lists.get("train")) and listed.resolve() != out.resolve():
        return f"Fill in the label column, and add the rows to {listed}."
    if out.resolve().is_relative_to(root.resolve()):
        return "Fill in the label column, and save the file as CSV."
    return f"Fill in the label column, and save the file as CSV in {root}, where ltssl finds it."


def _summary(manifest: Manifest, found: Candidates, chosen: int, rule: str, out: Path, step: str) -> str:
    classes = len(np.unique(manifest.labels[found.known]))
    guided = (
        f", guided by {len(found.known):,} labels of {classes:,} classes"
        if classes
        else ", with no labels yet"
    )
    lines = [f"Chose {chosen:,} of {len(found.free):,} images by {rule}{guided}."]
    if len(found.test):
        lines.append(f"Drew {len(found.test):,} more by chance. Of this sheet, only those are scored.")
    elif not ((manifest.rows["split"] == "test") & ~manifest.rows["chosen"]).any():
        lines.append("A score on images that a rule chose is biased. --test-share adds random test images.")
    return "\n".join([*lines, f"Wrote {out} and its contact sheet, {out.with_suffix('.html')}.", step])
