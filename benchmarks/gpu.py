"""Turns a few minutes of a GPU into results, the most wanted first. See docs/benchmarks/speed.md."""

import time

STARTED = time.monotonic()  # importing torch is part of the time

import argparse
import json
import re
import signal
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from stages import Stage, run_stages

from ltssl.cli import pages
from ltssl.cli.flags import cfg_options
from ltssl.config import Overrides
from ltssl.config.code import revisions
from ltssl.config.shared import measured_by
from ltssl.data.loading import load_splits
from ltssl.data.roots import default_root
from ltssl.device.cards import choose_device
from ltssl.device.environment import hardware
from ltssl.errors import UserError
from ltssl.files import write_text
from ltssl.formats import Record, read_record
from ltssl.formats.identity import settings_of
from ltssl.formats.loading import find
from ltssl.leaderboard import sharing
from ltssl.sweeps import Cell, Selection, read_suite

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT / sharing.FOLDER
PYTHON = [sys.executable, "-P"]  # or a checkout's sources would hide the installed package
FIRST, SECOND = ("simclr_s2la", "bcl_s2la"), ("bcl", "simclr")
CONTROLS = "s2la_controls"  # its first cell is also Table 1's, and trains the start of the other two
GUESSED_PACE = 0.015  # seconds a step, until one has been timed
MINIATURE = {
    "epochs": 2,
    "batch_size": 256,
    "backbone.channels": [8, 8, 8, 8],
    "backbone.layers": [1, 1, 1, 1],
    "backbone.stem_stride": 2,
    "data.subsample": 0.1,
    "data.probe_shots": 2,
    "evaluation.probe.epochs": 2,
}
ON_CPU: dict[str, Any] = {"runtime.device": "cpu", "runtime.compile": False, "runtime.workers": 0}

# If the fast path fails its check, the stages use the first of these that passes.
FALLBACKS = {
    "check-eager": {"runtime.compile": False},
    "check-no-graph": {"runtime.graph": False},
    "check-plain": {"runtime.graph": False, "runtime.compile": False},
}

Figures = dict[str, Any]


class Plan:
    """The stages for one command line. Timings are kept for each card, and runs for all cards alike."""

    def __init__(self, args: argparse.Namespace) -> None:
        self.args, self.rehearsal = args, args.rehearse
        self.out = args.out / "rehearsal" if self.rehearsal else args.out
        self.started: set[str] = set()
        self.trusted = True
        self.use({})
        overrides = Overrides(args.data_root, options=self.options)
        self.cells = read_suite("table1", self.out / "runs", overrides, Selection())
        self.controls = read_suite(CONTROLS, self.out / "runs", overrides, Selection())
        self.shared = find([SHARED] if SHARED.is_dir() else []).records

    def use(self, fallback: dict[str, Any]) -> None:
        """Timings under other `runtime` keys are kept apart."""
        changed = cfg_options(self.args) | fallback
        self.runtime = (ON_CPU if self.rehearsal else {"runtime.device": "cuda"}) | changed
        self.options = (MINIATURE if self.rehearsal else {}) | self.runtime
        self.hardware = hardware(choose_device(self.runtime["runtime.device"]))
        name = " ".join([self.hardware, *(f"{key} {value}" for key, value in sorted(changed.items()))])
        self.timings = self.out / "timings" / re.sub(r"\W+", "-", name.replace("runtime.", ""))

    def checks(self) -> Iterator[Stage]:
        """Leaves the plan on the first path that passes, or else on the fast one, untrusted."""
        paths = {"check": {}, **FALLBACKS}
        for name, fallback in paths.items():  # an earlier call may have found it
            self.use(fallback)
            if (stage := self.check(name)).held():
                yield stage
                return
        for name, fallback in paths.items():
            self.use(fallback)
            yield (stage := self.check(name))
            if stage.held():
                return
            if name not in self.started:  # there was no time for it
                break
        self.use({})
        self.trusted = "check" not in self.started

    def stages(self) -> Iterator[Stage]:
        main: dict[str, Cell] = {}
        for cell in self.cells:
            main.setdefault(_components(cell), cell)
        yield from self.checks()
        for name in FIRST:
            yield self.step(name)
            yield self.run(self.controls[0], CONTROLS) if name == FIRST[0] else self.run(main[name])
        yield self.baseline()
        yield from (self.run(main[name]) for name in SECOND)
        for name, cell in zip(("schedule_control", "tau0"), self.controls[1:], strict=False):
            yield replace(self.run(cell, CONTROLS), name=name)
        yield from self.imagenet()
        yield self.tests()
        rest = [cell for cell in self.cells if cell not in [main[name] for name in (*FIRST, *SECOND)]]
        yield from map(self.run, rest[:1] if self.rehearsal else rest)

    def check(self, name: str) -> Stage:
        def words(found: Figures) -> str:
            return (
                f"losses within {found['loss_gap']:.2%} of eager code, first update at cosine "
                f"{found['cosine']:.3f}. {found['path']}"
            )

        half = {"runtime.precision": "bf16"} if self.rehearsal else {}
        case = {"options": half | self.options | {"data.probe_shots": 1}, "steps": 2 if self.rehearsal else 8}
        return self.script(name, "agreement.py", case, words, lambda: 150)

    def step(self, name: str) -> Stage:
        return self.timing(f"step-{name}", {"config": f"{name}_cifar100_lt"}, lambda: 90 + 150 * self.pace())

    def baseline(self) -> Stage:
        case = {"side": "baseline", "warm": 5, "steps": 42}
        if self.rehearsal:  # its network has no smaller form
            case["options"] = self.options | {"batch_size": 4}
        return self.timing("step-baseline", case, lambda: 60 + 50 * 10 * self.pace())

    def imagenet(self) -> Iterator[Stage]:
        small = {"batch_size": 4, "augment.size": 64} if self.rehearsal else {}
        case = {
            "config": "bcl_s2la_imagenet_lt",
            "jpegs": str(self.args.jpegs),
            "options": small | self.runtime,
        }
        # A whole epoch, so that batches loaded ahead do not count. A step is about 12 of CIFAR's.
        yield self.timing("step-imagenet", case | {"steps": 452}, lambda: 240 + 500 * 12 * self.pace())
        resident = case | {"side": "synthetic"}
        yield self.timing("step-imagenet-resident", resident, lambda: 90 + 150 * 12 * self.pace())

    def tests(self) -> Stage:
        command = [*PYTHON, "-m", "pytest", "-q", "-m", "gpu", "-p", "no:cacheprovider", str(ROOT / "tests")]
        path = self.timings / "tests.txt"
        return Stage(
            "tests",
            lambda: command,
            lambda: 60 if self.rehearsal else 600,
            lambda: path.read_text().strip().rpartition("\n")[2] if path.exists() else None,
            lambda output: write_text(path, output),
        )

    def timing(self, name: str, case: Figures, seconds: Callable[[], float]) -> Stage:
        def words(found: Figures) -> str:
            return f"{found['step'] * 1000:,.1f} ms a step of {found['batch_size']} images"

        usual = {"side": "ltssl", "warm": 41, "steps": 105, "jpegs": None, "evaluate": False}
        usual["options"] = self.options | {"data.probe_shots": 1}
        short = {"warm": 0, "steps": 1} if self.rehearsal else {}
        return self.script(name, "case.py", usual | case | short, words, seconds)

    def script(
        self,
        name: str,
        file: str,
        case: Figures,
        words: Callable[[Figures], str],
        seconds: Callable[[], float],
    ) -> Stage:
        """A script of benchmarks/speed/, which prints its figures as one line of JSON."""
        path, root = self.timings / f"{name}.json", self.args.data_root
        case = {"config": "bcl_s2la_cifar100_lt", "data_root": root and str(root)} | case

        def command() -> list[str]:
            self.started.add(name)
            script = str(ROOT / "benchmarks/speed" / file)
            return [sys.executable, script, json.dumps(case | {"started": time.time()})]

        return Stage(
            name,
            command,
            (lambda: 90) if self.rehearsal else seconds,
            lambda: words(json.loads(path.read_text())) if path.exists() else None,
            lambda output: write_text(path, re.findall(r'^\{".*\}$', output, re.M)[-1] + "\n"),
        )

    def pace(self) -> float:
        """Seconds for the slowest CIFAR step that was timed on this card."""
        paths = [self.timings / f"step-{name}.json" for name in FIRST]
        timed = [json.loads(path.read_text())["step"] for path in paths if path.exists()]
        return max(timed, default=GUESSED_PACE)

    def run(self, cell: Cell, suite: str = "table1") -> Stage:
        cells = self.controls if suite == CONTROLS else self.cells
        command = [*PYTHON, "-m", "ltssl", "sweep", suite, "--shard", f"{cells.index(cell)}/{len(cells)}"]
        command += ["--work-dir", str(self.out / "runs")]
        command += ["--data-root", str(self.args.data_root)] if self.args.data_root else []
        command += ["--cfg-options", *(f"{key}={value}" for key, value in self.options.items())]

        def keep(_: str) -> None:
            if self.args.share and self.trusted:
                sharing.share(cell.record_paths(), SHARED)

        name = f"{cell.config['name']}-seed{cell.config['seed']}"
        return Stage(name, lambda: command, lambda: self.seconds(cell), lambda: self.result(cell), keep)

    def seconds(self, cell: Cell) -> float:
        """For the epochs that are left, and for starting, compiling and evaluating."""
        config = cell.config
        steps = cell.epochs_left * (_training_images(json.dumps(config["data"])) // config["batch_size"])
        untimed = config["method"]["type"] not in SECOND
        return 90 + steps * self.pace() * (1.5 if untimed else 1.1)

    def result(self, cell: Cell) -> str | None:
        if cell.state == "finished":
            return _accuracy(read_record(cell.record_paths()[0]))
        wanted = settings_of(measured_by(cell.config)), revisions(cell.config)
        found = {
            record["evaluator"]["name"]: record
            for record in self.shared
            if record["config"]["recipe"] == cell.config["recipe"]
            and (settings_of(measured_by(record["config"])), record["revisions"]) == wanted
        }
        whole = all(asked.request.protocol in found for asked in cell.evaluations)
        return f"{_accuracy(found['probe'])}, in {sharing.FOLDER}" if whole else None


def _components(cell: Cell) -> str:
    return "_".join([cell.config["method"]["type"], *cell.config["plugins"]])


def _accuracy(record: Record) -> str:
    return f"linear probe {record['metrics']['linear']['avg']:.2f}"


@cache
def _training_images(section: str) -> int:
    return len(load_splits(json.loads(section) | {"probe_shots": 1}).train)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=25, help="the time limit; default: %(default)s")
    parser.add_argument("--out", type=Path, default=Path("work_dirs/gpu"), help="default: %(default)s")
    parser.add_argument("--data-root", type=Path, help="CIFAR-100's folder; default: $LTSSL_DATA/cifar100")
    jpegs = default_root("imagenet-jpegs")
    parser.add_argument("--jpegs", type=Path, default=jpegs, help="ImageNet images; default: %(default)s")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--rehearse", action="store_true", help="run every stage in miniature, on the CPU")
    mode.add_argument("--share", action="store_true", help=f"copy each new record to {sharing.FOLDER}")
    parser.add_argument("--cfg-options", nargs="+", default=[], metavar="runtime.KEY=VALUE")
    args = parser.parse_args()
    if not args.minutes > 0:
        parser.error("--minutes must be above 0")
    if not all(item.startswith("runtime.") for item in args.cfg_options):
        parser.error("--cfg-options takes keys of `runtime` only, since the recipe is the paper's")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        plan = Plan(args)
        print(f"{plan.hardware}, for {args.minutes:g} min. Results go to {plan.out}", flush=True)
        try:
            failed = run_stages(plan.stages(), plan.out / "logs", STARTED + 60 * args.minutes)
        finally:
            if args.share:  # not before, or later records would name a changed checkout
                pages.stale_pages(ROOT, write=True)
        if args.share and not plan.trusted:
            print(f"No path passed the check, so no record was shared. They are in {plan.out / 'runs'}.")
    except (UserError, OSError) as error:
        sys.exit(f"Error: {error}\nWithout a GPU, --rehearse runs every stage in miniature.")
    except KeyboardInterrupt:
        sys.exit("Stopped. Run the same command to go on.")
    return min(failed, 1)


if __name__ == "__main__":
    sys.exit(main())
