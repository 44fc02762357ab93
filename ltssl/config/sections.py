"""The keys of a config that belong to no component."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field

from ltssl.arguments import Added, Count, Natural
from ltssl.augment import Augment
from ltssl.nets.adapt import Adapt
from ltssl.optim import OptimizerSettings
from ltssl.registry import BACKBONES, DATASETS, METHODS
from ltssl.schedules import Schedule


@dataclass(frozen=True)
class Top:
    """`batch_size` is global: ranks share it."""

    name: Annotated[str, Field(min_length=1)]
    recipe: str
    seed: Annotated[int, Field(ge=0, lt=2**32)]
    epochs: Count
    batch_size: Annotated[int, Field(ge=2)]
    data: dict[str, Any]
    backbone: dict[str, Any]
    augment: dict[str, Any]
    method: dict[str, Any]
    plugins: dict[str, Any]
    optimizer: dict[str, Any]
    schedule: dict[str, Any]
    evaluation: dict[str, Any]
    runtime: dict[str, Any]
    custom_hooks: list[dict[str, Any]]
    vis_backends: list[dict[str, Any]]
    custom_imports: Any
    adapt: Added[dict[str, Any] | None] = None


@dataclass(frozen=True)
class Runtime:
    """How a run executes. None of it enters a record's hashes, and it may change on resuming."""

    device: Literal["auto", "cpu", "cuda"] = "auto"
    cpu_fallback: bool = False  # train on the CPU if torch cannot use the GPU
    precision: Literal["auto", "bf16", "fp16", "fp32"] = "auto"
    activation_checkpointing: bool = False  # recompute blocks to save memory
    compile: Literal["auto"] | bool = "auto"  # use torch.compile; auto means on a GPU
    graph: bool = True  # replay the step as one CUDA graph, on a single GPU
    workers: Literal["auto"] | Natural = "auto"  # processes that decode images
    knn_every: Literal["auto"] | Natural = "auto"  # epochs between kNN tests; 0 turns them off
    knn_bank: Literal["all"] | Count = 50_000  # the most images that those tests search
    knn_engine: Literal["auto", "faiss", "torch"] = "auto"
    checkpoint_every: Literal["auto"] | Count = "auto"  # epochs; auto spends at most 2% of the time
    tensorboard: bool = False
    winograd: bool = True  # faster 3x3 convolutions in fp32 on a CPU
    keep_memory: bool = True  # reuse freed memory on a CPU
    benchmark: str | None = None  # the benchmark that a sweep entered this run in


# The sections whose keys are the arguments of one class.
PLAIN_SECTIONS: dict[str, Any] = {
    "augment": Augment,
    "optimizer": OptimizerSettings,
    "schedule": Schedule,
    "runtime": Runtime,
}
SECTIONS = PLAIN_SECTIONS | {"adapt": Adapt}  # only a run from weights has `adapt`, and it may be None
TYPED = {"data": DATASETS, "backbone": BACKBONES, "method": METHODS}  # their `type` names a component
