"""Running a whole training step as one CUDA graph."""

import gc
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache

import torch
from torch import Tensor

from ltssl.device.cards import is_out_of_memory
from ltssl.errors import UserError
from ltssl.logs import log

_REHEARSALS = 3  # enough to compile, to let cuDNN choose, and to create the optimizer's state


@cache
def _side_stream(device: int) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)  # one only: cuBLAS keeps a workspace for each stream that it meets


class CudaRecorder:
    """The CUDA calls that `Replay` needs."""

    @contextmanager
    def rehearsing(self) -> Iterator[None]:
        # A forgotten graph's pool serves nothing else, so the card would hold its step and the rehearsal's.
        gc.collect()
        torch.cuda.empty_cache()
        stream = _side_stream(torch.cuda.current_device())
        stream.wait_stream(torch.cuda.current_stream())
        try:
            with torch.cuda.stream(stream):
                yield
        finally:
            torch.cuda.current_stream().wait_stream(stream)

    def waits_for_device(self, call: Callable[[], None]) -> bool:
        torch.cuda.set_sync_debug_mode("error")
        try:
            call()
        except RuntimeError as error:
            if "synchronizing" not in str(error):
                raise
            return True
        finally:
            torch.cuda.set_sync_debug_mode("default")
        return False

    def record(self, call: Callable[[], None]) -> Callable[[], None]:
        gc.collect()  # or an old graph might be freed in the middle of the capture
        graph, stream = torch.cuda.CUDAGraph(), _side_stream(torch.cuda.current_device())
        try:
            # The loader's thread pins memory meanwhile, which the default mode forbids.
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                call()
        except RuntimeError as error:
            if is_out_of_memory(error):
                raise
            raise UserError(
                f"The step is no CUDA graph: {error}\nPass --cfg-options runtime.graph=False."
            ) from error
        return graph.replay


class Replay:
    """Calls `step` on tensors of fixed shapes: records it once, and replays it from then on.

    Recording needs rehearsals, which really train. `state` lists every tensor that `step` writes, and each
    is put back afterwards. One that a step creates, like an optimizer's moment, must start at zero.
    """

    recorder = CudaRecorder()

    def __init__(
        self, step: Callable[..., None], state: Callable[[], Iterable[Tensor]], enabled: bool
    ) -> None:
        self.step, self.state, self.enabled = step, state, enabled
        self._replay: Callable[[], None] | None = None
        self._inputs: list[Tensor] = []

    def __call__(self, *inputs: Tensor) -> None:
        if self.enabled and self._replay is None:
            self._record(inputs)
        if self._replay is None:
            return self.step(*inputs)
        for slot, value in zip(self._inputs, inputs, strict=True):
            slot.copy_(value)
        self._replay()

    def forget(self) -> None:
        """Record again at the next call, because the step now runs other operations."""
        self._replay = None

    def _record(self, inputs: tuple[Tensor, ...]) -> None:
        self._inputs = [value.clone() for value in inputs]

        def call() -> None:
            self.step(*self._inputs)

        restore = restorer(self.state, inputs[0].device)
        with self.recorder.rehearsing():
            for _ in range(_REHEARSALS - 1):
                call()
            self.enabled = not self.recorder.waits_for_device(call)
        if self.enabled:
            self._replay = self.recorder.record(call)
        else:
            log.warning("The step waits for the GPU, as `.item()` does, so it runs without a CUDA graph.")
        restore()


def restorer(state: Callable[[], Iterable[Tensor]], device: torch.device) -> Callable[[], None]:
    """A function that puts `state` and the random generators back as they are now. New tensors get zeros."""
    saved = {tensor: tensor.detach().to("cpu", copy=True) for tensor in state()}
    on_host = torch.get_rng_state()
    on_gpu = torch.cuda.get_rng_state(device) if device.type == "cuda" else None

    @torch.no_grad()
    def restore() -> None:
        for tensor in state():
            tensor.copy_(saved[tensor]) if tensor in saved else tensor.zero_()
        torch.set_rng_state(on_host)
        if on_gpu is not None:
            torch.cuda.set_rng_state(on_gpu, device)

    return restore
