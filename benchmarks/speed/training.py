"""Training speed of ltssl beside a plain baseline or lightly, on a GPU if there is one.

See docs/benchmarks/speed.md.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from case import arrays, config_of

from ltssl.cli.allocator import TUNING
from ltssl.cli.flags import cfg_options
from ltssl.data.loading import load_splits
from ltssl.device.cards import choose_device

METHODS = ("simclr", "focal", "sdclr", "bcl")
HEADINGS = "Case", "ms a step", "Images/s", "Start-up s", "First step s", "Peak GB", "Speed-up", "Memory"
Figures = dict[str, Any]


def run_case(case: dict[str, Any], script: str = "case.py") -> Figures:
    print(f"Timing {case['config']}, {case['side']}", file=sys.stderr)
    command = [
        sys.executable,
        str(Path(__file__).with_name(script)),
        json.dumps(case | {"started": time.time()}),
    ]
    tuning = {} if case["side"] in ("baseline", "lightly") else TUNING  # as `ltssl train` starts
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, env={**tuning, **os.environ})
    if done.returncode:
        sys.exit(f"The case failed with status {done.returncode}. If memory ran out, lower the batch size.")
    return json.loads(done.stdout.splitlines()[-1])


def run_lightly(case: dict[str, Any]) -> Figures:
    config = config_of(case)
    with tempfile.NamedTemporaryFile(suffix=".npy") as images:
        np.save(images.name, arrays(load_splits(config["data"] | {"probe_shots": 1})))
        device = str(choose_device(config["runtime"]["device"]))
        given = {"side": "lightly", "resolved": config, "images": images.name, "device": device}
        return run_case(case | given, "peer.py")


def row(name: str, ours: Figures, plain: Figures) -> str:
    cells = [
        [
            f"{side['step'] * 1000:,.{0 if side['step'] > 1 else 1}f}",
            f"{side['batch_size'] / side['step']:,.1f}",
            f"{side['start']:.1f}",
            f"{side['first']:.1f}",
            f"{side['bytes'] / 1e9:.1f}",
        ]
        for side in (ours, plain)
    ]
    pairs = [f"{first} ({second})" for first, second in zip(*cells, strict=True)]
    ratios = f"{plain['step'] / ours['step']:.2f}×", f"{ours['bytes'] / plain['bytes']:.2f}×"
    return f"| {' | '.join([name, *pairs, *ratios])} |"


def remarks(name: str, ours: Figures, without: Figures | None) -> list[str]:
    lines = []
    if "plugin" in ours:
        share = ours["plugin"] / ours["step"]
        lines.append(f"{name}: S²LA alone takes {ours['plugin'] * 1000:.1f} ms, {share:.1%} of the step")
    elif without:
        lines.append(f"{name}: S²LA adds {ours['step'] / without['step'] - 1:.1%} to the step")
    if "evaluate" in ours:
        lines.append(f"{name}: evaluation takes {ours['evaluate']:.1f} s")
    return lines


def main() -> None:
    gpu = torch.cuda.is_available()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-root", help="CIFAR-100's folder")
    parser.add_argument("--jpegs", help="a folder of ImageNet images, to time the ImageNet recipe too")
    parser.add_argument("--lightly", action="store_true", help="time SimCLR on CIFAR only, beside lightly")
    parser.add_argument("--methods", nargs="*", choices=METHODS, default=METHODS)
    parser.add_argument("--warm", type=int, default=41 if gpu else 1, help="untimed steps after the first")
    parser.add_argument("--steps", type=int, default=105 if gpu else 3, help="timed steps")
    parser.add_argument("--imagenet-batch-size", type=int, default=256 if gpu else 16)
    parser.add_argument("--evaluate", action=argparse.BooleanOptionalAction, default=gpu, help="time it too")
    parser.add_argument("--cfg-options", nargs="+", default=[], metavar="KEY=VALUE")
    args = parser.parse_args()
    if args.lightly and (args.jpegs or not find_spec("lightly")):
        parser.error("--lightly takes no --jpegs, and needs `pip install '.[benchmark]'`")
    common: dict[str, Any] = {
        "data_root": args.data_root,
        "warm": args.warm,
        "steps": args.steps,
        "options": cfg_options(args),
    }
    common |= {"jpegs": None, "evaluate": False}
    names = [f"{method}{plugin}_cifar100_lt" for method in args.methods for plugin in ("", "_s2la")]
    names = ["simclr_cifar100_lt"] if args.lightly else names
    cases: list[dict[str, Any]] = [
        common | {"config": name, "evaluate": args.evaluate and name == names[-1]} for name in names
    ]
    if args.jpegs:
        options = cfg_options(args) | {"batch_size": args.imagenet_batch_size}
        cases.append(common | {"config": "bcl_s2la_imagenet_lt", "jpegs": args.jpegs, "options": options})
        if gpu:  # across an epoch's end, and long enough for batches loaded ahead not to count
            cases[-1]["steps"] = max(args.steps, 452)
    if not cases:
        parser.error("nothing to time: give --methods or --jpegs")
    print(f"| {' | '.join(HEADINGS)} |\n{'|---' * len(HEADINGS)}|")
    measured: dict[str, Figures] = {}
    notes = []
    for case in cases:
        name = case["config"]
        ours = measured[name] = run_case(case | {"side": "ltssl"})
        theirs = run_lightly(case) if args.lightly else run_case(case | {"side": "baseline"})
        print(row(f"`{name}`", ours, theirs), flush=True)
        if args.lightly and ours["precision"] != "fp32":  # lightly's own precision
            full = {"side": "ltssl", "options": case["options"] | {"runtime.precision": "fp32"}}
            print(row(f"`{name}` in fp32", run_case(case | full), theirs), flush=True)
        notes += remarks(name, ours, measured.get(name.replace("_s2la", "")) if "_s2la" in name else None)
        if case["jpegs"] and gpu:
            share = run_case(case | {"side": "synthetic"})["step"] / ours["step"]
            notes.append(
                f"{name}: JPEGs reach {share:.0%} of the step rate on a batch that stays on the device"
            )
    other = f"lightly {theirs['version']}" if args.lightly else "The baseline"
    print(f"\n{other} is in brackets. {ours['hardware']}; torch {torch.__version__}.\n{ours['path']}")
    print("\n".join(notes))


if __name__ == "__main__":
    main()
