"""Importing faiss, whose two builds install into one folder."""

from functools import cache
from importlib import metadata
from types import ModuleType

from ltssl.logs import warn_once

_SWAP = "pip uninstall -y faiss-cpu faiss-gpu && pip install faiss-gpu"


@cache
def load_faiss() -> ModuleType:
    """faiss takes long to import, so call this only where it is used."""
    if all(any(metadata.distributions(name=name)) for name in ("faiss-cpu", "faiss-gpu")):
        warn_once(f"faiss-cpu and faiss-gpu are both installed, and overwrite each other. Run `{_SWAP}`.")
    import faiss

    return faiss


def faiss_name() -> str:
    """The build that was imported, whatever pip lists."""
    faiss = load_faiss()
    return f"faiss-{'gpu' if 'GPU' in faiss.get_compile_options().split() else 'cpu'} {faiss.__version__}"
