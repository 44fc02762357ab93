"""Makes the package look like a later release, in which every section has gained a key."""

import functools
import inspect
from contextlib import contextmanager

import pytest

from ltssl import Added, arguments
from ltssl.config.sections import PLAIN_SECTIONS
from ltssl.registry import DATASETS, EVALUATORS, METHODS, PLUGINS, entries


@contextmanager
def added_keys(marked=True):
    """Gives each method, plug-in, data set and section of settings the argument `later=None`."""
    kinds = [*PLAIN_SECTIONS.values()]
    kinds += [
        kind for registry in (METHODS, PLUGINS, DATASETS, EVALUATORS) for kind in entries(registry).values()
    ]
    hint = Added[float | None] if marked else float | None
    try:
        with pytest.MonkeyPatch.context() as patch:
            for kind in kinds:
                if "__init__" in vars(kind):
                    patch.setattr(kind, "__init__", _taking_later(kind.__init__, hint))
            _forget_signatures()
            yield
    finally:
        _forget_signatures()


def _forget_signatures():
    arguments.parameters.cache_clear()
    arguments._adapter.cache_clear()


def _taking_later(init, hint):
    @functools.wraps(init)
    def grown(self, *given, later=None, **named):
        init(self, *given, **named)

    signature = inspect.signature(init)
    new = inspect.Parameter("later", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=hint)
    listed = sorted([*signature.parameters.values(), new], key=lambda parameter: parameter.kind)
    grown.__signature__ = signature.replace(parameters=listed)
    return grown
