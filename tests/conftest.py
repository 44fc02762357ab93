import gc
import os
import sys
from dataclasses import dataclass

import pytest

# One thread a process: results then repeat bit for bit, and parallel tests do not fight over cores.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["LTSSL_CACHE_GB"] = "0"  # no test may find the features of another
# With torch imported, each full collection walks a million objects.
gc.set_threshold(50_000)


def pytest_ignore_collect(collection_path, config):
    """`-m gpu` imports only the files with such tests, so a GPU machine needs no other test's packages."""
    if config.option.markexpr == "gpu" and collection_path.match("test_*.py"):
        return "pytest.mark.gpu" not in collection_path.read_text() or None


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a GPU")


@dataclass
class Result:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs `ltssl` in this process and in an empty folder, and checks its exit status."""
    from ltssl.cli import main

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))  # `custom_imports` adds to it

    def run(*arguments, status=0):
        capsys.readouterr()
        result = Result(main([str(argument) for argument in arguments]), *capsys.readouterr())
        assert result.status == status, result.err
        return result

    return run


@pytest.fixture
def register():
    """Registers classes for one test. Whatever else the test registers is undone too."""
    from mmengine.registry import HOOKS, VISBACKENDS

    from ltssl.logs import warn_once
    from ltssl.registry import BACKBONES, DATASETS, EVALUATORS, METHODS, PLUGINS, RULES

    def add(registry, name, kind, shipped=False):
        """A `shipped` class is registered as a later release would register it."""
        scope = {"__name__": "ltssl.later" if shipped else __name__, "registry": registry}
        exec("registry.register_module(name, module=kind)", scope, {"name": name, "kind": kind})
        return name

    tables = [HOOKS.module_dict, VISBACKENDS.module_dict]
    for registry in (BACKBONES, DATASETS, EVALUATORS, METHODS, PLUGINS, RULES):
        registry.import_from_location()
        tables += [registry.module_dict, registry.built_in]
    before = [dict(table) for table in tables]
    warn_once.cache_clear()
    yield add
    for table, content in zip(tables, before, strict=True):
        table.clear()
        table.update(content)


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """The folder of a tiny finished run of BCL + S²LA. Copy it before changing it."""
    import tiny

    import ltssl

    folder = tmp_path_factory.mktemp("finished") / "run"
    ltssl.train(tiny.CONFIG, work_dir=folder)
    return folder


@pytest.fixture
def cards(monkeypatch):
    """Makes torch report GPUs, under a build for CUDA 13."""
    import torch

    def install(
        count=1, capability=(9, 0), name="NVIDIA H100", driver=True, built=("sm_75", "sm_80", "sm_90")
    ):
        answers = dict(is_available=driver, device_count=count, get_device_capability=capability)
        answers |= dict(get_device_name=name, get_arch_list=list(built), set_device=None)
        for function, answer in answers.items():
            monkeypatch.setattr(torch.cuda, function, lambda *_, answer=answer: answer)
        monkeypatch.setattr(torch.version, "cuda", "13.0")

    return install
