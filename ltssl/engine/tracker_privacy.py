"""Keeping mmengine's logging back ends, and their trackers, from collecting more than they are sent.

Left alone they take source files, git's state, the command line, the console and files of the run's folder.
"""

import copy
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from mmengine.registry import VISBACKENDS
from mmengine.visualization import vis_backend as backends

from ltssl.config import Config, merged

_CLEARML_WATCHES = (
    "catboost detect_repository fastai gradio hydra joblib lightgbm matplotlib megengine pytorch scikit "
    "tensorboard tensorflow tfdefines xgboost"
)
_PRIVATE: dict[type, Config] = {
    backends.WandbVisBackend: {
        "init_kwargs": {
            "settings": {
                "save_code": False,
                "disable_git": True,
                "console": "off",
                "host": "",
                "x_disable_meta": True,
                "x_disable_stats": True,
                "x_disable_machine_info": True,
                "x_save_requirements": False,
            }
        }
    },
    backends.MLflowVisBackend: {"artifact_suffix": ()},
    backends.ClearMLVisBackend: {
        "artifact_suffix": (),
        "init_kwargs": {
            "auto_connect_frameworks": dict.fromkeys(_CLEARML_WATCHES.split(), False),
            "auto_connect_arg_parser": False,
            "auto_connect_streams": False,
            "auto_resource_monitoring": False,
        },
    },
    backends.NeptuneVisBackend: {
        "init_kwargs": {
            "source_files": [],
            "git_ref": False,
            "capture_stdout": False,
            "capture_stderr": False,
            "capture_traceback": False,
            "capture_hardware_metrics": False,
        }
    },
    backends.DVCLiveVisBackend: {"artifact_suffix": (), "init_kwargs": {"save_dvc_exp": False}},
    backends.AimVisBackend: {
        "init_kwargs": {"capture_terminal_logs": False, "system_tracking_interval": None}
    },
}


def private(section: Config) -> Config:
    """An entry of `vis_backends`, with all collecting turned off that it does not ask for by name."""
    kind: Any = VISBACKENDS.get(section["type"])
    if issubclass(kind, backends.NeptuneVisBackend) and section.get("init_kwargs") is None:
        section = section | {"init_kwargs": {"mode": "offline"}}  # mmengine's default, if it gets no keys
    given = {key: value for key, value in section.items() if value is not None}
    if isinstance(given.get("artifact_suffix"), list):
        given["artifact_suffix"] = tuple(given["artifact_suffix"])
    return merged(next((_PRIVATE[base] for base in kind.__mro__ if base in _PRIVATE), {}), given)


@contextmanager
def starting(backend: backends.BaseVisBackend) -> Iterator[None]:
    """Around a back end's first `add_config`, to prevent what none of its settings does."""
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")  # tracebacks, to the tracker's maker
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    if isinstance(backend, backends.WandbVisBackend):
        with patch.object(backend.experiment.run, "log_code"):  # every .py file under the current folder
            yield
    elif isinstance(backend, backends.DVCLiveVisBackend):
        with patch.object(os, "system"):  # `dvc init -f`, which deletes the user's .dvc folder
            yield
    else:
        if isinstance(backend, backends.MLflowVisBackend):
            _start_untagged(backend)
        yield


def _start_untagged(backend: backends.MLflowVisBackend) -> None:
    """MLflow tags a run that it starts with the user's name, the script's path and git's remote."""
    bare = copy.copy(backend)
    bare._run_name = bare._tags = bare._params = None
    mlflow = bare.experiment
    if not mlflow.active_run() and "MLFLOW_RUN_ID" not in os.environ:
        experiment = mlflow.get_experiment_by_name(bare._exp_name).experiment_id
        mlflow.start_run(mlflow.MlflowClient().create_run(experiment).info.run_id)
