"""Replacing one torch function inside a layer whose `forward` is someone else's code."""

from collections.abc import Callable
from types import MethodType
from typing import Any

from torch import nn
from torch.overrides import TorchFunctionMode

Function = Callable[..., Any]


class Replacing(TorchFunctionMode):
    def __init__(self, function: Function, replacement: Function) -> None:
        super().__init__()
        self.function, self.replacement = function, replacement

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return (self.replacement if function is self.function else function)(*args, **(kwargs or {}))


def intercept(layer: nn.Module, function: Function, replacement: Function, always: bool = False) -> None:
    """Make `layer` call `replacement` wherever its class calls `function`: in training mode, or `always`."""

    # It has the name of the method that it replaces, so a pickled layer loads as a plain one.
    def forward(self: nn.Module, *args: Any, **kwargs: Any) -> Any:
        with Replacing(function, replacement if always or self.training else function):
            return type(self).forward(self, *args, **kwargs)

    vars(layer)["forward"] = MethodType(forward, layer)
