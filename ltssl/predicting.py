"""Labelling new images with the classifier that an evaluation scored."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from ltssl.arguments import complete
from ltssl.config import nested
from ltssl.config.sections import Runtime
from ltssl.data.decode import FULL_DEPTH
from ltssl.data.roots import cache_folder
from ltssl.data.streaming.streamed_set import StreamedSet
from ltssl.data.streaming.workers import explaining_workers
from ltssl.device import joined, on_first_rank
from ltssl.errors import UserError, some
from ltssl.files import check_output, explaining_write, write_text
from ltssl.formats.manifest import escaped, read_manifest
from ltssl.formats.nested import flatten
from ltssl.leaderboard.outputs.csv import marked
from ltssl.logs import log
from ltssl.runs.classifiers import load_scored
from ltssl.runs.features import embedder_for
from ltssl.runs.model import Model, as_known, open_for

_AT_ONCE = 100_000  # images, whose features are in memory together
_LOGITS = 2**24


@explaining_workers()
def predict(
    run: str | Path,
    images: str | Path,
    out: str | Path | None = None,
    *,
    top: int = 1,
    metric: str | None = None,
    overwrite: bool = False,
    cfg_options: Mapping[str, Any] | None = None,
    custom_imports: Sequence[str] = (),
) -> pd.DataFrame:
    """The `path`, `label` and `confidence` of each image in a folder, by the classifier that `run` scored.

    These follow the frequencies of the labelled images, and `balanced_label` is the answer that was scored.
    `top` adds `label_2`, `confidence_2` and so on. `known_label` is your own, if you gave one.
    If an image is unreadable, `error` says why.
    The table's `attrs` have each class's `expected` count, and a sentence on what that `supposes`.
    """
    if type(top) is not int or top < 1:
        raise UserError(f"--top is how many classes to give for each image, so it cannot be {top!r}.")
    runtime, bit_depth = _settings(cfg_options or {})
    file = None if out is None else Path(out).expanduser()
    if file:
        if file.suffix.lower() not in (".csv", ""):
            raise UserError(f"Predictions are written as CSV. Name the file {file.stem}.csv.")
        check_output(file, lambda path: _receipt(path.read_bytes()).exists(), overwrite)
    with joined(runtime["device"], runtime["cpu_fallback"]):
        model = load_scored(run, metric, tuple(custom_imports))
        table = _table(model, open_for(model.about, images, bit_depth), top, runtime)
        if file:
            on_first_rank(lambda: _write(table, file))
    return table


def _settings(options: Mapping[str, Any]) -> tuple[dict[str, Any], int | None]:
    given = nested(options)
    if fixed := [key for key in flatten(given) if key and not key.startswith(("runtime.", "data.bit_depth"))]:
        raise UserError(f"`{fixed[0]}` cannot change now. Only `data.bit_depth` and keys of `runtime` can.")
    if (depth := given.get("data", {}).get("bit_depth")) not in (None, *range(8, FULL_DEPTH + 1)):
        raise UserError(f"`data.bit_depth` is a number from 8 to {FULL_DEPTH}, not {depth!r}.")
    return complete(Runtime, given.get("runtime", {}), "runtime"), depth


def _table(model: Model, images: StreamedSet, top: int, runtime: dict[str, Any]) -> pd.DataFrame:
    assert model.head is not None
    head, embed = model.head, embedder_for(model.about["config"] | {"runtime": runtime}, model.backbone)
    problems = on_first_rank(lambda: images.unreadable(embed.placement.workers))
    errors = {row: why.removeprefix(f"{images.store.where(row)}: ") for row, why in problems.items()}
    top, expected = min(top, head.out_features), np.zeros(head.out_features)
    shift = torch.tensor(model.frequencies.shift if model.frequencies else 0, dtype=torch.float64)
    classes, chances = np.zeros((len(images), top), int), np.full((len(images), top), np.nan)
    balanced = np.zeros(len(images), int)
    readable = torch.as_tensor(np.setdiff1d(np.arange(len(images)), list(errors)))
    for rows in readable.split(_AT_ONCE) if len(readable) else ():
        features = embed(model.backbone, as_known(model.about, images.subset(rows)))
        for block in torch.arange(len(rows)).split(max(_LOGITS // head.out_features, 1)):
            scored, places = head(features[block].to(head.weight.dtype)), rows[block].numpy()
            logits = scored.double() + shift
            best = logits.argsort(dim=1, descending=True, stable=True)[:, :top]  # of equals, as argmax does
            probabilities = logits.softmax(1)
            classes[places], chances[places] = best, probabilities.gather(1, best)
            balanced[places] = scored.argmax(1)
            expected += probabilities.nansum(0).numpy()
    failed = np.isnan(chances[:, 0])

    def named(numbers: np.ndarray) -> np.ndarray:
        return np.where(failed, np.array(None), np.array(model.class_names, object)[numbers])

    columns: dict[str, Any] = {"path": list(map(_as_text, images.names()))}
    for place in range(top):
        suffix = f"_{place + 1}" if place else ""
        columns |= {f"label{suffix}": named(classes[:, place]), f"confidence{suffix}": chances[:, place]}
    table = pd.DataFrame(columns | {"balanced_label": named(balanced)})
    if model.manifest and model.manifest.exists():
        known = _known_labels(images, readable.numpy(), model.manifest)
        if len(known):
            table["known_label"] = known
    if failed.any():
        reasons = {row: errors.get(int(row), "its features are not finite") for row in np.flatnonzero(failed)}
        table["error"] = pd.Series({row: _as_text(why) for row, why in reasons.items()})
        log.warning(f"{failed.sum():,} of {len(images):,} images got no label. The column `error` says why.")
    table.attrs["expected"] = dict(zip(model.class_names, expected.tolist(), strict=True))
    table.attrs["supposes"] = _supposes(model)
    return table


def _known_labels(images: StreamedSet, rows: np.ndarray, manifest: Path) -> pd.Series:
    """Return the user's own label for each of `rows` that has one. Copies may have several."""
    listed = read_manifest(manifest)
    digests = pd.Series([digest.hex() for digest in images.subset(rows).digests()], rows, dtype=str)
    listed = listed[(listed["label"] != "") & listed["digest"].isin(digests)]
    labels = listed.drop_duplicates(["digest", "label"]).groupby("digest")["label"].agg("|".join)
    return digests.map(labels).dropna()


def _as_text(name: str) -> str:
    """Replace the bytes of a file's name that are not UTF-8, which no table can hold."""
    return os.fsencode(name).decode(errors="replace")


def _supposes(model: Model) -> str:
    if model.frequencies is None:
        return (
            "This export does not say how common its classes are. If it supposes them equally common, as the "
            "default classifier does, it finds rare classes too often. Export its run again."
        )
    text = (
        f"This supposes that the classes are as common here as among {model.frequencies.source}. "
        "If they are not, as in another season or place, label a random sample of these images."
    )
    if unlearned := [model.class_names[index] for index in model.frequencies.unlearned]:
        text += f" Images of {some(unlearned)} count for other classes, since they have no training label."
    return text


def _write(table: pd.DataFrame, file: Path) -> None:
    texts = {name: escaped(table[name].fillna("")) for name in table.select_dtypes(exclude="number")}
    content = marked(table.assign(**texts).to_csv(index=False, float_format="%.6f", lineterminator="\n"))
    with explaining_write(file):
        write_text(file, content)
    with suppress(OSError):
        write_text(_receipt(content.encode()), "")


def _receipt(content: bytes) -> Path:
    """Return the file whose presence shows that ltssl wrote this very content, uncorrected."""
    return cache_folder("written") / hashlib.sha256(content).hexdigest()
