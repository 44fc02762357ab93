"""What the cells that a sweep has left would cost on this machine."""

from collections.abc import Sequence

from ltssl.config import Config
from ltssl.data import Splits
from ltssl.formats.identity import starts_from_weights
from ltssl.formats.nested import digest
from ltssl.logs import duration, log
from ltssl.runs.trial import SECONDS, Estimate, images_to_try, try_config
from ltssl.sweeps.cell import Cell

_LEAST = 10  # seconds of steps for each kind of cell


def describe_trials(cells: Sequence[Cell]) -> str:
    """Try each kind of cell once, and give the time of each cell that is left and of them all."""
    left = [cell for cell in cells if cell.state != "finished"]
    kinds = {_kind(cell.config): cell for cell in left}
    images: dict[str, tuple[Splits, bool]] = {}
    for cell in left:
        key = digest(cell.config["data"])
        if key not in images:
            images[key] = images_to_try(cell.config)
    trials: dict[str, Estimate] = {}
    for kind, cell in kinds.items():
        log.info(f"[{len(trials) + 1}/{len(kinds)}] Trying {cell.label}")
        splits = images[digest(cell.config["data"])][0]
        trials[kind] = try_config(cell.config, splits, max(SECONDS / len(kinds), _LEAST))
    paces = {cell.path: trials[_kind(cell.config)].pace for cell in left if cell.state == "new"}
    idle = {path: pace.idle_epochs for path, pace in paces.items() if pace and pace.idle_epochs}
    lines, total, starts = [], 0.0, set()
    for cell in left:
        config, trial = cell.config, trials[_kind(cell.config)]
        splits, made_up = images[digest(config["data"])]
        epochs, scored = cell.epochs_left, 1
        siblings = [path for _, path in cell.siblings if path in idle]
        if cell.path in siblings[1:]:  # the first one trains their shared start
            epochs -= min(idle[path] for path in siblings)
        start = digest([config["data"], config["backbone"], config["augment"]["size"]])
        if config["epochs"] and starts_from_weights(config) and start not in starts:
            starts.add(start)  # later cells find its features in the cache
            scored += 1
        seconds = epochs * trial.epoch(config, splits) + scored * trial.evaluation(config, splits)
        if trial.pace:
            seconds += trial.pace.preparing
        total += seconds
        notes = [", on stand-ins"] if made_up else []
        if trial.pace and trial.pace.peak > trial.pace.capacity:
            notes.append(f", needs about {trial.pace.peak / 2**30:.0f} GiB and does not fit")
        lines.append(f"{duration(seconds):>12}  {cell.label}{''.join(notes)}")
    lines.append(
        f"{len(left)} of {len(cells)} cells are left, and take about {duration(total)}, one at a time. "
        "Fitting classifiers and any fine-tuning come on top."
    )
    return "\n".join(lines)


def _kind(config: Config) -> str:
    """Return a digest that is equal for cells whose steps cost the same."""
    parts = [config[key] for key in ("backbone", "augment", "batch_size", "method", "epochs")]
    return digest([*parts, config.get("adapt"), config["plugins"], config["data"]["type"]])
