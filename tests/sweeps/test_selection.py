"""Choosing a setting on the validation part."""

import re
from dataclasses import replace

import numpy as np
import pytest
import tiny

import ltssl
from ltssl.data import ArraySet
from ltssl.data.datasets.digits import DigitsLT
from ltssl.data.loading import load_splits

SUITE = dict(
    config=tiny.CONFIG | dict(plugins=[], epochs=2),
    grid={"optimizer.lr": [1e-9, 0.02, 0.3]},
    options={"data.validation": 0.5, "data.probe_shots": 20},
    select=True,
)


def test_the_validation_part_is_held_out_of_the_probe():
    plain, held = (load_splits({"type": "digits_lt", **keys}) for keys in ({}, {"validation": 0.4}))
    assert np.bincount(held.validation.labels).tolist() == [2] * 10 and len(held.probe) == 30
    parts = [
        {image.numpy().tobytes() for image in part.images}
        for part in (plain.probe, held.probe, held.validation)
    ]
    assert parts[0] == parts[1] | parts[2] and not parts[1] & parts[2]
    assert held.train.fingerprint() == plain.train.fingerprint() and "validation" not in plain.describe()
    with pytest.raises(ltssl.UserError, match="no validation list of its own"):
        load_splits({"type": "digits_lt", "validation": "list"})


def test_shuffling_the_test_labels_leaves_the_selection(cli, monkeypatch):
    def chosen(folder):
        said = cli("sweep", tiny.write("suite.py", SUITE), "--work-dir", folder)
        assert (
            said.out.count("\n| BCL") == 1
            and "finished, validation" in said.err
            and "finished, probe" not in said.err
        )
        return float(re.search(r"BCL: lr=(\S+), of 3 settings", said.out)[1]), said.out

    rate, table = chosen("real")
    frame = ltssl.load_results("real")
    best = frame.loc[frame["metrics.validation.linear.class_mean"].idxmax()]
    assert rate == best["config.optimizer.lr"] and f"{best['metrics.linear.avg']:.2f}" in table
    assert "on the validation split" in table and cli("leaderboard", "real", "--select").out == table
    load = DigitsLT.load

    def shuffled(self):
        splits = load(self)
        return replace(
            splits,
            test=ArraySet(splits.test.images, np.random.default_rng(0).permutation(splits.test.labels)),
        )

    monkeypatch.setattr(DigitsLT, "load", shuffled)
    assert chosen("shuffled")[0] == rate and ltssl.load_results("shuffled")["metrics.linear.avg"].max() < 15


def test_selecting_needs_a_validation_part(cli, finished):
    assert "no record has one" in cli("leaderboard", finished, "--select", status=1).err
    assert "needs a validation part" in cli("sweep", tiny.write("s.py", SUITE, options={}), status=1).err
