import gc
import os
from dataclasses import dataclass

import pytest

# One thread a process: results then repeat bit for bit, and parallel tests do not fight over cores.
os.environ["OMP_NUM_THREADS"] = "1"
# With torch imported, each full collection walks a million objects.
gc.set_threshold(50_000)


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

    def run(*arguments, status=0):
        capsys.readouterr()
        result = Result(main([str(argument) for argument in arguments]), *capsys.readouterr())
        assert result.status == status, result.err
        return result

    return run


@pytest.fixture
def register():
    """Registers classes for one test."""
    added = []

    def add(registry, name, kind):
        registry.register_module(name, module=kind)
        added.append((registry, name))
        return name

    yield add
    for registry, name in added:
        del registry.module_dict[name]


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """The folder of a tiny finished run of BCL + S²LA. Copy it before changing it."""
    import tiny

    import ltssl

    folder = tmp_path_factory.mktemp("finished") / "run"
    ltssl.train(tiny.CONFIG, work_dir=folder)
    return folder
