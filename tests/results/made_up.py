"""Invented records and runs, and a way to call the commands on them."""

import argparse
import copy
import importlib
from pathlib import Path

import numpy as np

from ltssl.formats import accuracy_summary, make_record, write_history, write_record
from ltssl.formats.loading import Found
from ltssl.formats.metrics import Metric
from ltssl.formats.predictions import Predictions, write_predictions
from ltssl.formats.reported import built_in_papers
from ltssl.leaderboard.benchmarks import read_benchmark
from ltssl.leaderboard.metrics import main_stat
from ltssl.leaderboard.tables import make_tables

HOSTILE = [
    "a_b & <i>",
    "=1+1",
    "x|y *z* `c` [l](u) _e_",
    r"\input{nothing} 50% #1 $x^2$ ~",
    '[1]--"q"\nline',
    "</script><img src=x onerror=\"document.title='run'\">",
    "é τ 中",
]
S2LA = {"s2la": {"tau": 0.05}}
CONFIG = {
    "name": "run",
    "recipe": "folder",
    "seed": 0,
    "epochs": 60,
    "batch_size": 64,
    "data": {"type": "toy", "imbalance_ratio": 100, "profile": "exp", "subsample": 1.0, "split_seed": 0},
    "backbone": {"type": "resnet18"},
    "augment": {"size": 32, "flip": 0.5},
    "method": {"type": "simclr", "temperature": 0.2},
    "plugins": {},
    "optimizer": {"lr": 0.5},
    "schedule": {"warmup": 0.01, "knee": None},
    "evaluation": {},
    "runtime": {"workers": 2},
}


def summary(avg, classes=6):
    return {
        "avg": avg,
        "many": avg + 4,
        "medium": avg,
        "few": avg - 4,
        "group_std": 4.0,
        "per_class": np.linspace(avg + 5, avg - 5, classes).tolist(),
    }


def assign(nested, dotted, value):
    *parents, last = dotted.split(".")
    for parent in parents:
        nested = nested.setdefault(parent, {})
    nested[last] = copy.deepcopy(value)


def arguments(method="simclr", plugins=None, seed=0, avg=50.0, ratio=100, config=None, edits=None, classes=6):
    """Arguments of `make_record`. `config` and `edits` hold dotted keys, of the config and of the whole."""
    made = copy.deepcopy(CONFIG) | {"seed": seed, "plugins": copy.deepcopy(plugins or {})}
    made["method"]["type"] = method
    made["data"]["imbalance_ratio"] = ratio
    for key, value in (config or {}).items():
        assign(made, key, value)
    data = made["data"]
    counts = (500 * data["subsample"] * float(ratio) ** -np.linspace(0, 1, classes)).astype(int).tolist()
    if data["profile"] == "balanced":
        counts = [sum(counts) // classes] * classes
    thirds = [third.tolist() for third in np.array_split(np.arange(classes), 3)]
    whole = {
        "config": made,
        "revisions": dict.fromkeys([method, *made["plugins"]], 1),
        "uses_labels": method == "supervised" or "oracle" in made["plugins"],
        "data": {
            "name": data["type"],
            "fingerprints": {
                "train": f"{data['split_seed']}-{sum(counts)}-{counts[0]}",
                "probe": "p",
                "test": "t",
            },
            "sizes": {"train": sum(counts), "probe": 600, "test": 300},
            "class_names": [f"class {index}" for index in range(classes)],
            "class_counts": counts,
            "groups": dict(zip(("many", "medium", "few"), thirds, strict=True)),
            "decode": "none",
        },
        "evaluator": {"name": "probe", "revision": 1, "settings": {"epochs": 500}},
        "metrics": {"linear": summary(avg, classes), "knn": summary(avg - 10, classes), "nmi": avg / 100},
        "time": {"train_seconds": 100.0 + seed, "evaluate_seconds": 2.0},
        "environment": {"commit": "abc", "versions": {"torch": "2"}, "hardware": "cpu", "precision": "fp32"},
    }
    for key, value in (edits or {}).items():
        assign(whole, key, value)
    return whole


def record(*args, **kwargs):
    return make_record(**arguments(*args, **kwargs))


def paper_record(*args, config=None, data="cifar100_lt", **kwargs):
    """A record with the settings of the S²LA paper."""
    kwargs.setdefault("classes", 10)  # which divides the test set evenly
    settings = built_in_papers()[0]["settings"][data]
    outside = {"sizes": "data.sizes", "evaluator": "evaluator.settings"}
    edits, ours = {}, {"data.type": data, "recipe": data}
    for key, value in settings.items():
        head, _, rest = key.partition(".")
        if head in outside:
            edits[f"{outside[head]}.{rest}"] = value
        else:
            ours[key] = value
    return record(*args, config=ours | (config or {}), edits=edits, **kwargs)


def tables(records, metric="linear", reported=False, **kwargs):
    found = Found(list(records), list(built_in_papers()) if reported else [])
    return make_tables(found, [metric], **kwargs)


def main_cell(table, row):
    column = table.columns[0]
    return row.cell(column, main_stat(column.stats))


def save(records, folder):
    for index, one in enumerate(records):
        write_record(one, folder / f"run{index}" / "result.json")
    return folder


def save_tested(
    folder, method, predicted, labels, groups=None, metric="linear", config=None, edits=None, **more
):
    """A record of a user's data, with these predictions beside it. Returns its file."""
    labels, predicted = np.asarray(labels), np.asarray(predicted)
    whole = arguments(method, config=config, classes=labels.max() + 1, **more)
    data = whole["data"]
    data["name"], data["sizes"]["test"] = "folder:study", len(labels)
    scores = accuracy_summary(predicted, labels, len(data["class_names"]), data["groups"])
    whole["metrics"] = {}
    for key, value in ({f"metrics.{metric}": scores} | (edits or {})).items():
        assign(whole, key, value)
    one, file = make_record(**whole), folder / "result.json"
    write_record(one, file)
    names = np.array([f"patient{row}.png" for row in range(len(labels))])
    write_predictions(
        Predictions(labels, {metric: predicted}, np.arange(len(labels)), groups, names), one, file
    )
    return file


def entered(folder, benchmark, column, method, right, plugins=None, seed=0, edits=None, **config):
    """A record that fits a built-in benchmark's column, and gets the share `right` of each class right."""
    task, labels = read_benchmark(benchmark).tasks[column], np.tile(np.arange(6), 200)
    hit = np.arange(1200) // 6 < round(200 * right)
    config = {"backbone.type": "timm", "backbone.pretrained": True, "runtime.benchmark": benchmark} | config
    moved = {"images": "data.fingerprints", "evaluation": "evaluator.settings"}
    ours = {"data.name": task.fixed["data.type"], "evaluator.settings": {}}
    for key, value in task.fixed.items():
        head, _, rest = key.partition(".")
        if head in moved:
            ours[f"{moved[head]}.{rest}"] = value
        else:
            config.setdefault(key, value)
    ours["declared"] = {task.metric: Metric(task.metric, headline=True)}
    place = Path(folder) / f"{column}-{method}-{'+'.join(plugins or ())}-{seed}"
    more = dict(config=config, edits=ours | (edits or {}), plugins=plugins, seed=seed)
    return save_tested(
        place, method, np.where(hit, labels, (labels + 1) % 6), labels, None, task.metric, **more
    )


def save_run(one, folder, epochs=6):
    """A whole run folder for the record `one`."""
    rng = np.random.default_rng(one["config"]["seed"])
    rows = []
    for epoch in range(1, epochs + 1):
        row = {
            "epoch": epoch,
            "loss": 6 / epoch + rng.random(),
            "lr": 0.5 / epoch,
            "data_wait": 0.1,
            "spread": 0.8,
        }
        row |= {"knn": 10.0 * epoch} if epoch % 2 == 0 else {}
        for name in one["config"]["plugins"] if epoch > epochs // 2 else ():
            row |= {f"{name}/loss": 1 / epoch, f"{name}/nmi": epoch / 10, f"{name}/bins": 3}
            row |= {f"{name}/prior": [1, 5, 0, 4], f"{name}/adjusted_prior": [0, 7, 0, 3]}
        rows.append(row)
    write_record(one, folder / "result.json")
    write_history(folder / "history.json", one["config"]["name"], rows)
    labels = np.arange(36) % len(one["data"]["class_counts"])
    features = rng.normal(size=(36, 8)) + 4 * np.eye(8)[labels % 8]
    np.savez(folder / "embedding.npz", version=1, features=features.astype(np.float16), labels=labels)
    return folder


def command(verb, *words):
    module = importlib.import_module(f"ltssl.cli.{verb}")
    parser = argparse.ArgumentParser()
    module.add_arguments(parser)
    module.run(parser.parse_args(list(map(str, words))))
