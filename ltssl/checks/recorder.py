"""A CUDA graph's behaviour on the CPU: operations are replayed, and the Python around them is not."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from ltssl.device.graph import CudaRecorder

_WAITING = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


class _Tape(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.calls: list[tuple[Any, Any, Any]] = []

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operation(*args, **(kwargs or {}))
        if operation.namespace != "profiler":
            self.calls.append((operation, (args, kwargs or {}), result))
        return result

    @torch.no_grad()
    def replay(self) -> None:
        # Tensors that the step did not make are used as they were bound then, like a graph's addresses.
        fresh: dict[Tensor, Tensor] = {}

        def current(tensor: Tensor) -> Tensor:
            return fresh.get(tensor, tensor)

        for operation, inputs, recorded in self.calls:
            args, kwargs = tree_map_only(Tensor, current, inputs)
            results = zip(tree_leaves(recorded), tree_leaves(operation(*args, **kwargs)), strict=True)
            fresh |= {old: new for old, new in results if isinstance(old, Tensor)}


class TapeRecorder(CudaRecorder):
    """`waiting` names the operations of the last step that would make a GPU's host wait."""

    def __init__(self) -> None:
        self.waiting: list[str] = []

    def rehearsing(self) -> AbstractContextManager[None]:  # type: ignore[override]
        return nullcontext()

    def waits_for_device(self, call: Callable[[], None]) -> bool:
        with _Tape() as tape:
            call()
        self.waiting = sorted(
            {str(operation) for operation, (args, _), _ in tape.calls if waits(operation, args)}
        )
        return bool(self.waiting)

    def record(self, call: Callable[[], None]) -> Callable[[], None]:
        with _Tape() as tape:
            call()
        return tape.replay


def waits(operation: Any, args: Any) -> bool:
    """Whether the host would need a value from the device to go on."""
    if operation.overloadpacket in (
        torch.ops.aten.index,
        torch.ops.aten.index_put,
        torch.ops.aten.index_put_,
    ):
        return any(index is not None and index.dtype == torch.bool for index in args[1])
    return bool(_WAITING & set(operation.tags))
