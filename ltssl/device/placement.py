"""Choosing the fastest path that this machine supports, and saying why."""

import os
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any, TypeVar

import torch

from ltssl.device.cards import choose_device
from ltssl.device.compiling import Compiled, compiler_problem
from ltssl.device.cpu.attention import unfuse_for_training
from ltssl.device.cpu.heap import can_keep_memory, kept_memory
from ltssl.device.cpu.onednn_workaround import guard_narrow
from ltssl.device.cpu.small_maps import multiply_small_maps
from ltssl.device.cpu.winograd import set_winograd
from ltssl.device.recompute import checkpoint_blocks
from ltssl.device.scaling import LossScale
from ltssl.logs import warn_once
from ltssl.ops import world_size

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Placement:
    """The defaults are the reference path: eager fp32 on the CPU."""

    device: torch.device = torch.device("cpu")
    bf16: bool = False
    compile: bool = False
    graph: bool = False
    workers: int = 0
    reasons: Mapping[str, str] = field(default_factory=dict)
    winograd: bool = False
    keep_memory: bool = False
    fp16: bool = False
    activation_checkpointing: bool = False
    knn_engine: str = "auto"
    compile_failures: list[str] = field(default_factory=list, compare=False)

    @property
    def precision(self) -> str:
        return "bf16" if self.bf16 else "fp16" if self.fp16 else "fp32"

    @property
    def synchronised(self) -> bool:
        """Whether BatchNorm spans the ranks."""
        return world_size() > 1

    def autocast(self) -> torch.autocast:
        dtype, enabled = torch.float16 if self.fp16 else torch.bfloat16, self.precision != "fp32"
        # A CUDA graph must redo each cast, so none is cached.
        return torch.autocast(self.device.type, dtype, enabled=enabled, cache_enabled=False)

    def loss_scale(self) -> LossScale:
        return LossScale(self.device, enabled=self.fp16)

    def memory(self) -> AbstractContextManager[None]:
        """The allocator's settings for a stretch of training or embedding."""
        return kept_memory() if self.keep_memory else nullcontext()

    def move(self, module: torch.nn.Module) -> None:
        """Put `module` on the device, with its convolution weights channels-last."""
        module.to(self.device)
        for parameter in module.parameters():
            if parameter.dim() == 4:
                parameter.data = parameter.data.contiguous(memory_format=torch.channels_last)
        if self.device.type == "cpu":
            guard_narrow(module)
            if self.bf16:
                multiply_small_maps(module)
                unfuse_for_training(module)
        set_winograd(module, self.winograd and self.precision == "fp32")
        if self.activation_checkpointing and not checkpoint_blocks(module):
            warn_once(
                "runtime.activation_checkpointing has no effect: the network has no blocks of several layers "
                "in an nn.Sequential or nn.ModuleList."
            )

    def compiled(self, function: Function) -> Function:
        return Compiled(function, self.compile_failures) if self.compile else function  # type: ignore[return-value]

    def describe(self) -> str:
        states = {
            "precision": self.precision,
            "compile": "compiled" if self.compile else "eager",
            "graph": "one CUDA graph" if self.graph else "no CUDA graph",
        }
        parts = [
            f"{text} ({why})" if (why := self.reasons.get(key)) else text for key, text in states.items()
        ]
        if self.compile_failures:
            parts.append(f"in part eager ({self.compile_failures[0]})")
        if self.activation_checkpointing:
            parts.append("activations recomputed")
        if self.winograd and self.precision == "fp32":
            parts.append("Winograd where a layer suits it")
        if self.keep_memory:
            parts.append("freed memory kept")
        ranks = f" x {world_size()} ranks" if world_size() > 1 else ""
        return f"Running on {self.device}{ranks}: channels-last, {', '.join(parts)}"


def place(runtime: Mapping[str, Any], training: bool = True) -> Placement:
    """The placement for a config's `runtime` section. Evaluation alone compiles and tunes nothing."""
    device = choose_device(runtime["device"], runtime.get("cpu_fallback", False))
    recomputing = runtime.get("activation_checkpointing", False)
    precision, why_precision = _precision(runtime["precision"], device)
    compile, why_compile = _compile(runtime["compile"], device) if training else (False, "")
    graph, why_graph = _graph(runtime["graph"], device, recomputing)
    reasons = {"precision": why_precision, "compile": why_compile, "graph": why_graph}
    workers = runtime["workers"]
    if workers == "auto":
        share = usable_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        workers = min(share, 16) if device.type == "cuda" else share // 4
    if device.type == "cuda":
        torch.cuda.set_device(device)
        torch.backends.cudnn.benchmark = True
    cpu_training = training and device.type == "cpu"
    winograd = cpu_training and runtime.get("winograd", True) and not compile
    keep_memory = device.type == "cpu" and runtime.get("keep_memory", True) and can_keep_memory()
    return Placement(
        device,
        bf16=precision == "bf16",
        fp16=precision == "fp16",
        compile=compile,
        graph=graph,
        workers=workers,
        reasons=reasons,
        winograd=winograd,
        keep_memory=keep_memory,
        activation_checkpointing=recomputing,
        knn_engine=runtime.get("knn_engine", "auto"),
    )


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _precision(wanted: str, device: torch.device) -> tuple[str, str]:
    if wanted != "auto":
        return wanted, f"runtime.precision={wanted}"
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device) >= (8, 0)
        return ("bf16", "the card has it") if native else ("fp16", "the card has no bf16")
    native = torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.cpu._is_avx512_bf16_supported()
    return ("bf16", "the processor has it") if native else ("fp32", "the processor has no bf16")


def _compile(wanted: bool | str, device: torch.device) -> tuple[bool, str]:
    if wanted is False:
        return False, "runtime.compile=False"
    if wanted == "auto" and device.type == "cpu":
        return False, "the default on a CPU"
    if problem := compiler_problem(device):
        return False, f"torch.compile does not work here: {problem}"
    return True, ""


def _graph(wanted: bool, device: torch.device, recomputing: bool) -> tuple[bool, str]:
    if device.type != "cuda":
        return False, "no GPU"
    if not wanted:
        return False, "runtime.graph=False"
    if recomputing:
        return False, "recomputing activations rewinds the random generator"
    return (False, "ranks exchange tensors within a step") if world_size() > 1 else (True, "")
