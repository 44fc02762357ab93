"""Golden losses: a short run of every method and plug-in. `python tests/golden.py` records the missing ones.

A recorded case is replaced only after a revision of it was raised.
"""

import json
from pathlib import Path

import torch
from torch import nn

from ltssl.checks import Trial
from ltssl.checks.trial import EPOCHS
from ltssl.config.code import revisions
from ltssl.registry import METHODS, PLUGINS, entries

FILE = Path(__file__).parent / "promises/golden_losses.json"
TOLERANCE = 5e-5  # relative; instruction sets and torch versions differ by up to a third of it
PHOTOS = dict(size=16, crop_area=(0.1, 1), interpolation="bicubic", flip=0.5, jitter=0.8, grey=0.2, blur=0.5)

# A case is a method, a plug-in or None, and sections that replace the trial's.
CASES = {name: (name, None, {}) for name in entries(METHODS)}
CASES |= {f"simclr + {name}": ("simclr", name, {}) for name in entries(PLUGINS)}
CASES["simclr + colt"] = ("simclr", {"type": "colt", "seeding": "random"}, {})
CASES["rwsam"] = ({"type": "rwsam", "rho": 0.2}, None, {})  # the default step would magnify rounding
CASES["bcl + s2la, photos"] = ("bcl", "s2la", {"augment": PHOTOS})
CASES["simclr, cosine temperature"] = ({"type": "simclr", "temperature": {"period": 1}}, None, {})


def weights(loop):
    return torch.cat([parameter.detach().flatten() for parameter in loop.learner.parameters()])


def measure(case):
    """The revisions, each epoch's losses, and the length of every tensor of the components' own state."""
    method, plugin, sections = CASES[case]
    trial = Trial.of(method, plugin or "s2la")
    optimizer = trial.config["optimizer"] | {"type": "sgd", "lr": 0.001}  # Adam would magnify rounding
    sections = {"optimizer": optimizer, **({} if plugin else {"plugins": {}}), **sections}
    loop = trial.loop(**sections)
    # At ReLU's kink, another processor's rounding changes the gradient by a percent.
    for module in loop.learner.modules():
        module._modules |= {
            key: nn.SiLU() for key, child in module._modules.items() if type(child) is nn.ReLU
        }
    start, values = weights(loop), {}
    for loop.epoch in range(EPOCHS):
        row = loop.run_epoch()
        values |= {f"{key} {row['epoch']}": row[key] for key in row if key.endswith("loss")}
    values["distance moved"] = float((weights(loop) - start).norm())
    for name, buffer in loop.learner.named_buffers():
        if buffer.is_floating_point() and "running_" not in name and "backbone" not in name:
            values[name] = float(buffer.norm())
    kept = {key: float(f"{value:.8g}") for key, value in values.items() if ".augment." not in key}
    return {"revisions": revisions(trial.config | sections), "values": kept}


def recorded():
    return json.loads(FILE.read_text()) if FILE.exists() else {}


def distance(expected, found):
    """The largest difference of a value, relative to its size or, if that is less, to 0.1."""
    return max(
        abs(found["values"][key] - value) / max(abs(value), 0.1) for key, value in expected["values"].items()
    )


if __name__ == "__main__":
    torch.set_num_threads(1)
    kept = recorded()
    for case in CASES:
        found = measure(case)
        if case in kept and kept[case]["revisions"] == found["revisions"]:
            print(f"{case}: off by {distance(kept[case], found):.1e}")
        else:
            kept[case] = found
            print(f"{case}: recorded")
    FILE.write_text(json.dumps(kept, indent=1, ensure_ascii=False) + "\n")
