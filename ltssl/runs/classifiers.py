"""Finding the classifier that an evaluation scored and kept."""

import shlex
from pathlib import Path

from ltssl.config import Overrides, import_custom
from ltssl.config.shared import shared
from ltssl.errors import UserError
from ltssl.evaluation.cache import weights_digest
from ltssl.files import is_foreign
from ltssl.formats.index import home_of
from ltssl.formats.models import SUFFIX, classifiers_path, read_about
from ltssl.formats.own_files import is_export
from ltssl.formats.predictions import owner
from ltssl.formats.tensors import read_tensors
from ltssl.leaderboard.by_class import Scored, scored_in
from ltssl.leaderboard.placing import weights_of
from ltssl.logs import log
from ltssl.nets.hub import is_model_folder
from ltssl.runs.backbones import load_run, outside_config
from ltssl.runs.frequencies import frequencies_for
from ltssl.runs.learned import learned_in
from ltssl.runs.model import Model, linear
from ltssl.runs.run_folder import RunFolder


def is_evaluation(path: Path) -> bool:
    """A record, or a folder that may hold some."""
    return path.suffix == ".json" if not path.is_dir() else not is_model_folder(path)


def load_scored(source: str | Path, metric: str | None = None, custom_imports: tuple[str, ...] = ()) -> Model:
    """Load the scored classifier of a run, a folder, a record, an export or a model's name."""
    path, overrides = Path(source).expanduser(), Overrides(custom_imports=custom_imports)
    import_custom(custom_imports)
    exported = path.suffix == SUFFIX and path.is_file() and not is_foreign(path, is_export)
    if exported and (model := Model.load(path)).head is not None and metric in (None, model.metric):
        return model
    weights = None
    if path.is_file() and path == RunFolder(path.parent).checkpoint:
        path = path.parent
    elif not is_evaluation(path):
        config = outside_config(source, None, overrides)
        path, weights = RunFolder.default(config).path, weights_of({"config": shared(config)})
        if not path.is_dir():
            raise UserError(
                f"{source} has no classifier yet. Fit one to your labels with `ltssl evaluate "
                f"{shlex.quote(str(source))} --data-root DIR`. If you have, name the folder that it wrote to."
            )
    scored = scored_in(
        path,
        metric,
        log.warning,
        needs=lambda it: classifiers_path(it.file).is_file(),
        only=lambda it: weights in (None, weights_of(it.record)),
    )
    model = _kept(scored, overrides)
    log.info(f"Using the classifier of {scored.file}: {scored.title}.")
    return model


def _kept(scored: Scored, overrides: Overrides) -> Model:
    file, key = classifiers_path(scored.file), scored.metric.key
    folder = RunFolder(home_of(scored.file))
    again = "To fit one, run `ltssl evaluate` with `--protocol logistic`."
    if not file.is_file() or (about := read_about(file, "classifiers"))["record"] != owner(scored.record):
        raise UserError(f"{scored.file} has no classifier beside it. {again}")
    if key not in about["networks"]:
        raise UserError(
            f"{key} keeps no classifier. Pass --metric with one of: {', '.join(about['networks'])}."
        )
    network = about["networks"][key]
    source = folder.evaluations / Path(network["file"]).name if network["file"] else folder.checkpoint
    if network["file"]:  # a fine-tuned network's own file says that it used labels
        stored = Model.load(source)
        labels = {"uses_labels": stored.about["uses_labels"], "learned": learned_in(stored.about)}
        backbone, described = stored.backbone, about["network"] | labels
    else:
        backbone, described = load_run(folder.path, overrides)[1], about["network"]
    if weights_digest(backbone, by_name=True) != network["digest"]:
        raise UserError(f"{source} no longer holds the network that {scored.file} scored. {again}")
    head = linear(read_tensors(file), f"{key}.")
    frequencies = frequencies_for(scored.record, **about["fits"][key])
    return Model(backbone, described, head, scored.names, key, frequencies, scored.manifest)
