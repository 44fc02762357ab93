"""Making a training step fit into a GPU's memory."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn

from ltssl.device.cards import is_out_of_memory, release_memory
from ltssl.device.graph import Replay, restorer
from ltssl.device.launch import all_ranks_come
from ltssl.device.recompute import checkpoint_blocks, is_recomputing
from ltssl.logs import log

_TRIALS = 2  # only the second step holds the optimizer's state beside the activations


class TooLarge(torch.OutOfMemoryError):
    """The step does not fit, even with recomputed activations."""


class Fitting(Replay):
    """If one of the first steps runs out of memory, it is undone and `network` recomputes its activations.

    `abandon` is called after a step has broken off.
    """

    def __init__(
        self,
        step: Callable[..., None],
        state: Callable[[], Iterable[Tensor]],
        enabled: bool,
        network: nn.Module,
        abandon: Callable[[], None] = lambda: None,
    ) -> None:
        super().__init__(step, state, enabled)
        self.network, self.abandon, self._trials = network, abandon, _TRIALS

    def forget(self) -> None:
        super().forget()
        self._trials = _TRIALS

    def __call__(self, *inputs: Tensor) -> None:
        if not self._trials or inputs[0].is_meta:
            return super().__call__(*inputs)
        while not self.fits(*inputs):
            if is_recomputing(self.network) or not checkpoint_blocks(self.network):
                raise TooLarge("The step does not fit, even with recomputed activations.")
            log.warning("The step does not fit in the GPU's memory, so it recomputes its activations.")
            torch.compiler.reset()
        self._trials -= 1

    def fits(self, *inputs: Tensor) -> bool:
        """Take the step, or leave everything as it was and give up the CUDA graph."""
        restore = restorer(self.state, inputs[0].device)
        try:
            super().__call__(*inputs)
            return True
        except RuntimeError as error:
            if not (is_out_of_memory(error) and all_ranks_come(inputs[0].device)):
                raise
        self.enabled = False  # recomputing rewinds the random generator, which a graph cannot do
        self.forget()
        self.network.zero_grad()
        self.abandon()
        release_memory()
        restore()
        return False
