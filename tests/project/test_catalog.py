"""Listing what ships, and refusing a mistyped name, need no torch."""

import subprocess
import sys

import pytest

from ltssl import registry
from ltssl.catalog import PACKAGES, docstrings


@pytest.mark.parametrize("kind", PACKAGES)
def test_the_catalog_reads_what_the_registries_hold(kind):
    table = registry.EVALUATORS if kind == "protocols" else getattr(registry, kind.upper())
    table.import_from_location()
    first_lines = {name: entry.__doc__.strip().splitlines()[0] for name, entry in table.built_in.items()}
    assert {name: doc.splitlines()[0] for name, doc in docstrings(kind).items()} == first_lines


def test_no_torch():
    mistakes = [
        "train simclr_digit",
        "sweep tabel1",
        "check-data simclr_foldr",
        "evaluate untrained --config x",
    ]
    code = (
        "import sys\nfrom ltssl.cli import main\n"
        "assert main(['list']) == 0\n"
        f"assert [main(command.split()) for command in {mistakes}] == [1] * 4\n"
        "assert not {'torch', 'mmengine'} & sys.modules.keys()"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Did you mean 'table1'" in done.stderr and "rwsam" in done.stdout
