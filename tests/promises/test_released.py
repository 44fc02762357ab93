"""What release 1a990d0 offered, as `released.json` lists it, holds today and after keys are added."""

import importlib
import inspect
import json
from contextlib import nullcontext
from pathlib import Path

import pytest
from later import added_keys

from ltssl.cli import parser
from ltssl.config import Overrides, load_config
from ltssl.config.shared import shared
from ltssl.engine.building import revisions
from ltssl.formats.hashes import hashes_of
from ltssl.formats.nested import digest
from ltssl.sweeps import Selection, read_suite

RELEASED = json.loads(Path(__file__).with_name("released.json").read_text())
PROTOCOLS = ["standardized", "finetune", dict(protocol="transfer", target="stl10")]


def identities(name):
    """The two hashes, the cell's folder, and the names of its records."""
    (cell,) = read_suite({"config": name, "protocols": PROTOCOLS}, "w", Overrides(), Selection())
    config = shared(cell.config)
    record = dict(
        config=config,
        revisions=revisions(cell.config),
        data=dict(fingerprints=None, groups=None, decode=None),
        evaluator={"settings": config["evaluation"]},
    )
    files = [path.stem for path in cell.record_paths()]
    return " ".join([*hashes_of(record).values(), cell.path.parent.name, *files])


@pytest.mark.parametrize("grown", [False, True])
def test_every_config_keeps_its_hashes_and_folder(grown):
    """If this fails after you added a key, annotate the key with `Added`. Never edit released.json."""
    with added_keys() if grown else nullcontext():
        assert ("later" in load_config("simclr_digits_lt")["optimizer"]) == grown
        assert {name: identities(name) for name in RELEASED["configs"]} == RELEASED["configs"]


def test_a_key_that_is_not_marked_is_caught():
    with added_keys(marked=False):
        assert identities("simclr_digits_lt") != RELEASED["configs"]["simclr_digits_lt"]


def test_every_suite_keeps_its_cells():
    for name, expected in RELEASED["suites"].items():
        cells = read_suite(name, "w", Overrides(), Selection())
        assert digest(sorted(str(path) for cell in cells for path in cell.record_paths())) == expected, name


def test_every_name_keeps_its_arguments_in_their_order():
    for name, arguments in RELEASED["names"].items():
        module, _, path = name.partition(":")
        found = importlib.import_module(module)
        for part in path.split("."):
            found = getattr(found, part)
        if arguments:
            now, then = inspect.signature(found).parameters, arguments.split()
            by_position = [key for key, p in now.items() if p.kind != p.KEYWORD_ONLY]
            assert [key for key in now if key in then] == then, name
            assert all(key in then for key in by_position[: len(set(by_position) & set(then))]), name
            assert all(p.default is not p.empty for key, p in now.items() if key not in then), name


def test_every_flag_stays():
    verbs = parser()._subparsers._group_actions[0].choices
    for verb, flags in RELEASED["flags"].items():
        assert set(flags.split()) <= verbs[verb]._option_string_actions.keys(), verb
