"""A training step on the meta device, which fails wherever a CUDA graph would.

Meta tensors have shapes and no values, so the step takes a GPU's route, and a tensor that was left on the
host stands out.
"""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from ltssl.checks.recorder import waits
from ltssl.device import Placement
from ltssl.engine.learner import Learner
from ltssl.engine.step import Step
from ltssl.optim import OptimizerSettings

META = torch.device("meta")
_aten = torch.ops.aten
# These move even a scalar to the device. Other operations take one as an argument of the kernel.
_MOVING = _aten.copy_, _aten._to_copy, _aten.index, _aten.index_put, _aten.index_put_
_LITERALS = torch.tensor, torch.as_tensor, torch.asarray


class HostUse(BaseException):
    """The step needs the host. It is no Exception, so that no handler in between can swallow it."""

    def __init__(self, what: str) -> None:
        ours = str(Path(torch.__file__).parent), __file__
        caller = [frame for frame in traceback.extract_stack() if not frame.filename.startswith(ours)][-1]
        super().__init__(f"{Path(caller.filename).name}, line {caller.lineno}: {what}")


class _Operations(TorchDispatchMode):
    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, Tensor)]
        on_host = [tensor for tensor in tensors if not tensor.is_meta]
        target = kwargs.get("device")
        if len(on_host) == len(tensors) and target != META:
            if torch.Tag.nondeterministic_seeded in operation.tags:
                raise HostUse(f"{operation} draws on the host, so a graph would repeat its numbers")
        elif waits(operation, args) or (
            operation.overloadpacket is _aten._to_copy and target not in (None, META)
        ):
            raise HostUse(f"{operation} waits for the device")
        elif on_host and (operation.overloadpacket in _MOVING or any(tensor.dim() for tensor in on_host)):
            raise HostUse(f"{operation} takes a tensor that is on the host")
        return operation(*args, **kwargs)


class _Literals(TorchFunctionMode):
    """Tensors made from Python values reach the meta device without any operation."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function in (Tensor.__getitem__, Tensor.__setitem__) and args[0].is_meta:
            indices = args[1] if isinstance(args[1], tuple) else args[1:2]
            if any(isinstance(index, list) for index in indices):
                raise HostUse("a list of indices is copied from the host")
        if function is Tensor.tolist and args[0].is_meta:
            raise HostUse("tolist waits for the device")
        result = function(*args, **(kwargs or {}))
        literal = function in _LITERALS and not (args and isinstance(args[0], Tensor))
        if (literal or function is Tensor.new_tensor) and result.is_meta:
            raise HostUse(f"{function.__name__} copies its values from the host")
        return result


@contextmanager
def as_on_a_gpu() -> Iterator[None]:
    """Raise `HostUse` at each wait, copy from the host, or random draw on the host."""
    begin: Callable[..., None] = torch.autocast.__init__

    def autocast(self: torch.autocast, device_type: str, *args: Any, **kwargs: Any) -> None:
        begin(self, "cpu" if device_type == "meta" else device_type, *args, **kwargs)  # it refuses "meta"

    with mock.patch.object(torch.autocast, "__init__", autocast), _Literals(), _Operations():
        yield


def step_on_meta(
    learner: Learner, images: Tensor, *crops: Tensor, settings: OptimizerSettings | None = None
) -> None:
    """Move `learner` to the meta device for good, and take one step on a batch shaped like `images`."""
    learner.placement = Placement(META)
    learner.placement.move(learner)
    settings = settings or OptimizerSettings(lr=1.0)
    groups = settings.parameter_groups([learner.parameters()], learner.method.parameter_groups())
    # No fused optimizer takes meta tensors, so only what runs before its kernel is the real thing.
    optimizer = torch.optim.SGD([group | {"lr": 1.0} for group in groups], foreach=True)
    optimizer.register_step_pre_hook(
        lambda *_: settings.before_step(mock.Mock(["param_groups"], param_groups=groups))
    )
    index = torch.empty(images.shape[-4], dtype=torch.long)
    step, batch = Step(learner, optimizer), [tensor.to(META) for tensor in (images, index, *crops)]
    with as_on_a_gpu():
        step(*batch)
