"""What can be evaluated: a finished run, an outside checkpoint, a named model or an untrained backbone."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from mmengine.runner import set_random_seed
from torch import nn

from ltssl.arguments import complete
from ltssl.config import Config, Overrides, data_section, import_custom, load_config, merged, nested
from ltssl.config.code import backbone_code
from ltssl.config.recipes import recipe_name
from ltssl.config.resolve import evaluation_section
from ltssl.config.sections import Runtime
from ltssl.config.weights import starting_from
from ltssl.engine.stems import check_stem
from ltssl.engine.trial_pass import feature_width
from ltssl.errors import UserError
from ltssl.evaluation.norm_statistics import has_statistics
from ltssl.formats.checkpoint import read_checkpoint
from ltssl.formats.identity import check_same_code, starts_from_weights
from ltssl.formats.nested import flatten
from ltssl.nets import build_backbone
from ltssl.nets.backbones import about_weights
from ltssl.nets.hub import is_model_folder
from ltssl.nets.model_names import model_name
from ltssl.nets.patches import check_whole_patches
from ltssl.nets.pretrained import stated
from ltssl.runs.run import Run, training_of
from ltssl.runs.run_folder import RunFolder

UNTRAINED = "untrained"
_OWN_IMAGES = "simclr_folder"
_CHANGEABLE = ("evaluation.", "runtime.", "data.")


def load_any(
    given: str | Path,
    config: str | Path | Mapping[str, Any] | None = None,
    overrides: Overrides | None = None,
    label_free: bool = False,
) -> tuple[Run, nn.Module]:
    """A run brings its own config. Anything else takes `config`, by default that of a user's folder."""
    path, overrides = Path(given).expanduser(), overrides or Overrides()
    if path.is_dir() and not is_model_folder(path):
        if config is not None:
            raise UserError(
                f"{path} is a run, with its own config. Leave --config out, or name its checkpoint file."
            )
        return load_run(path, overrides, label_free=label_free)
    if path.is_file() and path == RunFolder(path.parent).checkpoint and config is None:
        return load_run(path.parent, overrides, label_free=label_free)
    return load_outside(outside_config(given, config, overrides), label_free)


def load_run(
    path: str | Path, overrides: Overrides | None = None, finished: bool = True, label_free: bool = False
) -> tuple[Run, nn.Module]:
    """The backbone of the last epoch. Modules that the checkpoint names are never imported."""
    folder, overrides = RunFolder(path), overrides or Overrides()
    if not folder.checkpoint.is_file():
        inside = [str(found.parent) for found in sorted(folder.path.glob(f"*/{folder.checkpoint.name}"))]
        hint = f"Did you mean {inside[0]}?" if inside else "Give the folder that `ltssl train` wrote."
        raise UserError(f"{folder.path} holds no {folder.checkpoint.name}. {hint}")
    saved = read_checkpoint(folder.checkpoint)
    if finished and saved["epoch"] < saved["config"]["epochs"]:
        raise UserError(
            f"{folder.path} stopped after epoch {saved['epoch']} of {saved['config']['epochs']}. "
            f"Finish it first: ltssl train {folder.config} --work-dir {folder.path} --resume"
        )
    import_custom(overrides.custom_imports)
    try:
        backbone = build_backbone(saved["config"]["backbone"], weights=False)
        changed = changed_sections(saved["config"], overrides)
    except UserError as error:
        if not (modules := saved["config"]["custom_imports"]) or overrides.custom_imports:
            raise
        flag = " ".join(["--custom-imports", *modules["imports"]])
        raise UserError(
            f"{error}\nThe run used modules of its own. If you trust them, pass {flag}."
        ) from None
    check_same_code(saved["code"], backbone_code(saved["config"]), folder.path)
    weights, prefix = saved["state_dict"].items(), f"{saved['evaluated']}."
    try:
        backbone.load_state_dict({k.removeprefix(prefix): v for k, v in weights if k.startswith(prefix)})
    except RuntimeError as error:
        raise UserError(f"{folder.path} does not fit its backbone, whose code has changed: {error}") from None
    return Run.trained(training_of(saved), folder, label_free).with_sections(changed), backbone


def changed_sections(config: Config, overrides: Overrides) -> Config:
    """The sections of a trained run's config that `overrides` may change, as changed."""
    options = nested(overrides.options)
    fixed = [key for key in flatten(options) if key and not key.startswith(_CHANGEABLE)]
    if fixed or overrides.seed is not None:
        raise UserError(
            f"`{(fixed or ['seed'])[0]}` was fixed when the run trained. "
            "Only keys of `evaluation`, `runtime` and `data` can change now."
        )
    # How the run trained says nothing about this machine.
    config = merged(config | {"runtime": {"cpu_fallback": config["runtime"]["cpu_fallback"]}}, options)
    changed = {
        "evaluation": evaluation_section(config["evaluation"]),
        "runtime": complete(Runtime, config["runtime"], "runtime"),
    }
    if "data" in options or overrides.data_root is not None:
        changed["data"] = data_section(config["data"], overrides.data_root)
    return changed


def outside_config(given: str | Path, source: Any, overrides: Overrides) -> Config:
    """Resolve the config that evaluates a model's name or folder, a file of weights or `untrained`."""
    path = Path(given).expanduser()
    if source is None and path.is_file():
        overrides = replace(
            overrides, options={**flatten({"augment": _trained_on(path)}), **overrides.options}
        )
    config = load_config(
        source or _OWN_IMAGES, starting_from(None if given == UNTRAINED else given, overrides)
    )
    return frozen_config(config) | ({"name": config["name"]} if "name" in overrides.options else {})


def _trained_on(file: str | Path | None) -> Config:
    """Return the `size` and `square` of a file's training, which only ltssl's own files state."""
    return stated({"checkpoint": file}).get("trained_on", {})


def frozen_config(config: Config) -> Config:
    """Take the training out of `config`, and name it after its weights."""
    model = model_name(config["backbone"]) if starts_from_weights(config) else UNTRAINED
    return without_training(config) | {"name": f"{model}_{recipe_name(config['recipe'])}"}


def without_training(config: Config) -> Config:
    """Return what is left of `config` when its backbone is evaluated as it is."""
    kept = {key: value for key, value in config.items() if key != "adapt"}
    emptied: Config = {"plugins": {}, "optimizer": {}, "schedule": {}, "custom_hooks": [], "epochs": 0}
    method: Config = {"type": "external" if starts_from_weights(config) else UNTRAINED}
    if method["type"] == UNTRAINED and has_statistics(build_backbone(config["backbone"])):
        method["settled"] = True
    return kept | emptied | {"method": method}


def load_outside(config: Config, label_free: bool = False, of_a_run: bool = False) -> tuple[Run, nn.Module]:
    """Build a backbone that ltssl did not train. Its weights count as having seen labels, unless declared.

    The start `of_a_run`, like the weights that a run exported, is seen at that run's size, whatever it was.
    """
    set_random_seed(config["seed"])
    backbone = build_backbone(config["backbone"])
    feature_width(backbone, size := config["augment"]["size"])
    if not of_a_run and size != _trained_on(config["backbone"]["checkpoint"]).get("size"):
        check_whole_patches(backbone, size)
    check_stem(config, backbone)
    label_free = label_free or about_weights(config["backbone"]).get("label_free", False)
    uses_labels = config["method"]["type"] != UNTRAINED and not label_free
    return replace(Run.planned(config, RunFolder.default(config)), uses_labels=uses_labels), backbone
