"""torch.compile for one run, which goes on eagerly with whatever does not compile."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
import torch._functorch.config

from ltssl.device.cards import is_out_of_memory
from ltssl.logs import log


@cache
def compiler_problem(device: torch.device) -> str | None:
    """Why nothing compiles for `device`: no C compiler, no Triton, or too old a GPU."""
    try:
        torch.compile(lambda x: x.sin() + 1)(torch.ones(8, device=device))
    except Exception as error:  # each missing tool fails in its own way
        return _cause(error)
    return None


def _cause(error: Exception) -> str:
    error = getattr(error, "inner_exception", error)
    return f"{type(error).__name__}: {error}".splitlines()[0][:160]


class Compiled:
    """`function`, compiled at its first call. If that fails, it runs eagerly and adds to `failures`."""

    def __init__(self, function: Callable[..., Any], failures: list[str]) -> None:
        # A sweep meets more variants of one function than the default of 8, past which it would run eagerly.
        torch._dynamo.config.recompile_limit = max(torch._dynamo.config.recompile_limit, 256)
        # Splitting the graph lets gradients travel early, but they would only queue with BatchNorm's sums.
        torch._dynamo.config.optimize_ddp = False
        torch._functorch.config.backward_pass_autocast = "off"  # as the step runs it
        # Otherwise the backward pass is compiled in the middle of itself, when it is too late to fall back.
        torch._functorch.config.force_non_lazy_backward_lowering = True
        torch._functorch.config.donated_buffer = False  # so early, nobody knows if a method retains the graph
        self.function, self.failures = function, failures
        # With `fallback_random`, compiled code draws the same numbers as eager code.
        self.compiled: Any = torch.compile(function, dynamic=False, options={"fallback_random": True})

    def __call__(self, *arguments: Any) -> Any:
        if self.compiled is None:
            return self.function(*arguments)
        try:
            return self.compiled(*arguments)
        except Exception as error:
            if is_out_of_memory(error):
                raise
            cause = _cause(error)
        result = self.function(*arguments)  # if this fails too, the compiler was not at fault
        if not self.failures:
            name = getattr(self.function, "__qualname__", "a part of the step")
            log.warning(f"torch.compile failed on {name}. What does not compile runs eagerly. {cause}")
        self.compiled = None
        self.failures.append(cause)
        return result
