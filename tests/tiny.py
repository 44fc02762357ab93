"""A run that takes a second, and ways to start and compare such runs."""

import os
import subprocess
import sys
import time
from pathlib import Path

CONFIG = dict(
    name="tiny",
    recipe="digits_lt",
    method="bcl",
    plugins=["s2la"],
    epochs=4,
    batch_size=32,
    data=dict(subsample=0.25),
    backbone=dict(channels=(8, 8, 16, 16)),
    evaluation=dict(probe=dict(epochs=30), finetune=dict(epochs=2), transfer=dict(steps=4)),
    runtime=dict(precision="fp32", device="cpu"),
)
HERE = str(Path(__file__).parent)
COMMAND = [sys.executable, "-m", "ltssl"]
TWO_RANKS = [
    *(sys.executable, "-m", "torch.distributed.run"),
    *("--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2", "-m", "ltssl"),
]


def write(path, content=CONFIG, **changes):
    Path(path).write_text("".join(f"{key} = {value!r}\n" for key, value in (content | changes).items()))
    return path


def start(*arguments, command=COMMAND, **environment):
    """`ltssl` in a process group of its own, with standard error and output in one pipe."""
    return subprocess.Popen(
        [*command, *map(str, arguments)],
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )


def finish(process, status=0, seconds=240):
    try:
        output = process.communicate(timeout=seconds)[0]
    finally:
        process.terminate()
    assert process.returncode == status, output
    return output


def wait_for(condition, process):
    deadline = time.monotonic() + 180
    while not condition():
        assert process.poll() is None, process.communicate()[0]
        assert time.monotonic() < deadline
        time.sleep(0.01)


def checkpoint(folder):
    import torch

    return torch.load(Path(folder) / "checkpoint.pth", weights_only=True)


def assert_same_run(first, second):
    import torch

    from ltssl.formats import read_record

    a, b = checkpoint(first), checkpoint(second)
    torch.testing.assert_close(a["state_dict"], b["state_dict"], rtol=0, atol=0)
    torch.testing.assert_close(a["optimizer"], b["optimizer"], rtol=0, atol=0)
    assert [row["loss"] for row in a["history"]] == [row["loss"] for row in b["history"]]
    a, b = (read_record(Path(folder) / "result.json") for folder in (first, second))
    assert (a["metrics"], a["hashes"]) == (b["metrics"], b["hashes"])


def assert_same_features(found, expected):
    """Up to fp32's rounding. A sum's error follows its largest terms, so small features get that room too."""
    import numpy as np

    room = 256 * np.finfo(np.float32).eps * np.abs(np.asarray(expected)).max()
    np.testing.assert_allclose(found, expected, rtol=0, atol=room)


def contents(folder):
    return {
        path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file() and path.name != ".lock"
    }
