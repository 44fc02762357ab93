import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import tiny

from ltssl.cli.allocator import TUNING
from ltssl.device import placement
from ltssl.device.cpu import heap

pytestmark = pytest.mark.skipif(not heap.can_keep_memory(), reason="needs glibc")

# In a new process, whose heap has no free block that large already.
PROBE = """
import resource, runpy, sys

def held():
    return int(open("/proc/self/statm").read().split()[1]) * resource.getpagesize() // 2**20

def left_by_a_freed_block():
    block = b"x" * (100 * 2**20)
    del block
    return held() - start

kept_memory, start = runpy.run_path(sys.argv[1])["kept_memory"], held()
with kept_memory():
    inside = left_by_a_freed_block()
print([inside, held() - start, left_by_a_freed_block()])
"""


def test_freed_memory_stays_until_the_end_and_is_then_handed_back():
    printed = subprocess.check_output([sys.executable, "-c", PROBE, heap.__file__])
    inside, on_leaving, later = json.loads(printed)
    assert inside > 90 and on_leaving < 10 and later < 10


@pytest.mark.parametrize("wanted", [True, False])
def test_a_run_keeps_memory_unless_told_not_to(cli, monkeypatch, wanted):
    events = []

    @contextmanager
    def watched():
        events.append("kept")
        yield
        events.append("handed back")

    monkeypatch.setattr(placement, "kept_memory", watched)
    options = "--cfg-options", "runtime.device=cpu", f"runtime.keep_memory={wanted}"
    assert ("freed memory kept" in cli("train", tiny.write("tiny.py", epochs=1), *options).err) == wanted
    assert events == ["kept", "handed back"] * 3 * wanted  # to train, and to embed two splits


@pytest.mark.parametrize(
    ("start", "given", "tuned"),
    [
        (["-u", "-m", "ltssl", "train"], None, True),
        ([str(Path(__file__).parents[2] / "tools/train.py")], None, True),
        (["-m", "ltssl", "train"], "glibc.malloc.perturb=0", False),
        (["-m", "cProfile", "-o", "profile", "-m", "ltssl", "train"], None, False),
    ],
)
def test_the_command_starts_again_once_with_the_allocator_tuned(tmp_path, monkeypatch, start, given, tuned):
    (tmp_path / "sitecustomize.py").write_text("import os; print(os.getenv('GLIBC_TUNABLES'), flush=True)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("GLIBC_TUNABLES", given) if given else monkeypatch.delenv("GLIBC_TUNABLES", False)
    printed = subprocess.check_output([sys.executable, *start, "--help"], text=True, cwd=tmp_path)
    assert printed.partition("usage: ")[0].split() == [str(given), *[TUNING["GLIBC_TUNABLES"]] * tuned]
