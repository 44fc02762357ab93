"""The checks. Each one's docstring is the claim that it tests."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch.nn.modules.batchnorm import _BatchNorm

from ltssl.augment.rows import static_shapes
from ltssl.checks.meta import HostUse, step_on_meta
from ltssl.checks.ranks import comparable, on_two_ranks
from ltssl.checks.recorder import TapeRecorder
from ltssl.checks.trial import EPOCHS, State, Trial, differing, snapshot, stored, trained
from ltssl.config.files import module_names
from ltssl.contract import Batch, Component, Scheduled, chooses_images
from ltssl.data import Splits
from ltssl.data.streaming.stores import ArrayStore
from ltssl.data.streaming.streamed_set import StreamedSet
from ltssl.device import Placement
from ltssl.engine.loop import EpochLoop
from ltssl.errors import UserError

ROUNDING = 1e-3  # between sums taken in another order, after four steps


class Violation(Exception):
    """A component breaks the contract. The message says how to mend it."""


class Skipped(Exception):
    """The check does not apply."""


def _require_equal(expected: State, actual: State, remedy: str, tolerance: float = 0.0) -> None:
    if names := differing(expected, actual, tolerance):
        raise Violation(f"These differ: {names}. {remedy}")


def _in_last_epoch(trial: Trial) -> tuple[EpochLoop, torch.Tensor, Batch]:
    loop = trial.loop()
    trained(loop, EPOCHS - 1)
    loop.begin_epoch()
    images, index = next(loop.feed.batches(loop.epoch))
    return loop, images, loop.learner.batch(images, index)


def gradients(trial: Trial) -> None:
    """The method's gradient reaches the backbone, and so does the plug-in's."""
    loop, _, batch = _in_last_epoch(trial)
    method = loop.learner.method
    # A method may have made its teacher the `backbone`, and train a copy.
    copies = [module for module in method.modules() if type(module) is type(method.backbone)]
    out, weights = method(batch), list({p: None for c in copies for p in c.parameters() if p.requires_grad})
    plugin = loop.learner.plugins[trial.plugin]
    for name, loss in (("method", out.loss), ("plug-in", plugin(batch, out))):
        if name == "plug-in" and chooses_images(plugin) and not loss.any():
            continue  # choosing is all that it does
        grads = (
            torch.autograd.grad(loss.mean(), weights, retain_graph=True, allow_unused=True)
            if loss.requires_grad and weights
            else ()
        )
        if not any(grad is not None and grad.any() for grad in grads):
            raise Violation(
                f"The {name}'s loss gives the backbone no gradient. Look for a detach of z or the loss."
            )


def pure_forward(trial: Trial) -> None:
    """A forward pass changes no state but BatchNorm's."""
    loop, _, batch = _in_last_epoch(trial)
    modules = loop.learner.named_modules(remove_duplicate=False)
    norms = tuple(f"{name}." for name, module in modules if isinstance(module, _BatchNorm))
    before = {name: value for name, value in snapshot(loop).items() if not name.startswith(norms)}
    loop.learner(batch)
    _require_equal(before, snapshot(loop), "Write state in `update`: rwSAM runs `forward` twice a step.")


def zero_weight(trial: Trial) -> None:
    """The plug-in at weight 0 leaves the run as it is without it."""
    silent = trial.loop()
    if chooses_images(silent.learner.plugins[trial.plugin]):
        raise Skipped("It chooses the epoch's images.")
    silent.learner.plugins[trial.plugin].weight = Scheduled(lambda epoch: 0.0)
    remedy = "Give the plug-in a torch.Generator of its own, and let it change nothing of the method's."
    _require_equal(trained(trial.loop(plugins={})), trained(silent), remedy)


def resuming(trial: Trial) -> None:
    """A resumed run equals an uninterrupted one."""
    first = trial.loop()
    for epoch in range(1, EPOCHS):
        trained(first, epoch)
        second = trial.loop()
        second.load_state_dict(stored(first.state_dict()))
        remedy = "Keep state in buffers, or compute it anew in `begin_epoch`."
        _require_equal(trial.reference, trained(second), remedy)


def labels(trial: Trial) -> None:
    """Shuffling the labels changes nothing."""
    if trial.loop().learner.uses_labels:
        raise Skipped("A component declares `uses_labels`.")
    images = trial.splits.train.subset(np.arange(len(trial.splits.train)))
    images.labels = np.random.default_rng(0).permutation(np.asarray(images.labels))
    shuffled = trial.loop(splits=replace(trial.splits, train=images))
    _require_equal(trial.reference, trained(shuffled), "Draw random numbers from torch's generator only.")


def compiling(trial: Trial) -> None:
    """The views and both losses compile with no graph break."""
    loop, images, batch = _in_last_epoch(trial)
    method, plugin = loop.learner.method, loop.learner.plugins[trial.plugin]
    calls: dict[str, Any] = {
        "views": (method.views, images, batch.index),
        "the method's forward": (method.forward, batch),
        "the plug-in's forward": (plugin.forward, batch, method(batch)),
    }
    for name, (function, *arguments) in calls.items():
        torch.compiler.reset()
        explained = torch._dynamo.explain(function)(*arguments)
        if explained.break_reasons or explained.graph_count > 1:
            reason = "".join(found.reason.splitlines()[0] for found in explained.break_reasons[:1])
            raise Violation(f"The graph breaks in {name}: {reason}. Use torch.where, not `if` or `.item()`.")


def replaying(trial: Trial) -> None:
    """A recorded step, replayed as a CUDA graph would be, equals the step itself."""
    loop, recorder = trial.loop(Placement(graph=True)), TapeRecorder()
    loop.step.replay.recorder = recorder
    with static_shapes():
        expected, replayed = trained(trial.loop()), trained(loop)
    if recorder.waiting:
        raise Violation(
            f"The step would wait for the GPU in {', '.join(recorder.waiting)}. Keep shapes static."
        )
    remedy = "Write buffers in place, keep changing numbers in a `Scheduled`, and name branches in `phase`."
    _require_equal(expected, replayed, remedy)


def on_device(trial: Trial) -> None:
    """On a GPU, the step would use no tensor or random number of the host's."""
    for epoch in (0, EPOCHS - 1):  # before and after anything that starts late
        loop = trial.loop()
        loop.epoch = epoch
        loop.begin_epoch()
        try:
            step_on_meta(loop.learner, next(loop.feed.batches(epoch))[0], settings=loop.plan.optimizer)
        except HostUse as use:
            raise Violation(f"{use}. Keep constants in buffers, and pass `device=` to new tensors.") from None
        except NotImplementedError as error:
            raise Skipped(f"torch cannot simulate an operation: {str(error).splitlines()[0][:160]}") from None


def streaming(trial: Trial) -> None:
    """Images from disk give the same kinds of views as images in memory."""

    def shapes(splits: Splits) -> dict[str, list[int]]:
        augment = trial.config["augment"]
        loop = trial.loop(splits=splits, augment=augment | {"crop_area": augment["crop_area"] or (0.3, 1.0)})
        loop.begin_epoch()
        batch = loop.learner.batch(*next(loop.feed.batches(0)))
        return {name: list(views.shape) for name, views in ({"views": batch.views} | batch.groups).items()}

    def encoded(images: Any) -> StreamedSet:
        return StreamedSet(ArrayStore(images.images.permute(0, 2, 3, 1).numpy()), images.labels)

    splits: Any = trial.splits
    expected = shapes(splits)
    try:
        found: Any = shapes(replace(splits, train=encoded(splits.train), pool=lambda: encoded(splits.pool())))
    except UserError as error:
        raise Violation(str(error)) from None
    except (RuntimeError, ValueError, IndexError) as error:
        found = f"{type(error).__name__}: {error}"
    if found != expected:
        raise Violation(
            f"In memory the views are {expected}, and from disk {found}. From disk, `views` gets crops "
            "[V, b, 3, S, S]. Ask for the crops that you need with `declare_views`."
        )


def loss_scaling(trial: Trial) -> None:
    """Scaling the loss, as fp16 does, leaves the gradients as they are."""
    loop = trial.loop()
    loop.step.scale.enabled = True  # in fp32 a power of two rounds nothing
    remedy = "Pass use_reentrant=False to torch's checkpoint, or train with runtime.precision=bf16 or fp32."
    _require_equal(trial.reference, trained(loop), remedy, ROUNDING)


def two_ranks(trial: Trial) -> None:
    """Two ranks give the gradients of one process."""
    components = (module for module in trial.loop().learner.modules() if isinstance(module, Component))
    modules = list(dict.fromkeys(type(component).__module__ for component in components))
    if "__main__" in modules:
        raise Skipped("Other processes cannot import a class of a script or notebook. Put it in a module.")
    loop, _, batch = _in_last_epoch(trial)
    before = torch.get_rng_state()
    loop.learner(batch)
    if not torch.equal(before, torch.get_rng_state()):
        raise Skipped("`forward` draws random numbers, which differ by rank. `noise_shape` avoids that.")
    imports = {"imports": [*module_names(trial.config["custom_imports"]), *modules]}
    try:
        (state,) = on_two_ranks([Trial(trial.config | {"custom_imports": imports})])
    except RuntimeError as error:
        raise Violation(f"A rank failed: {error}") from None
    remedy = "Take batch statistics and negatives over `ltssl.ops.gather(z, dim=1)`."
    _require_equal(comparable(trial), state, remedy, ROUNDING)


CHECKS: dict[str, Callable[[Trial], None]] = {
    run.__name__: run
    for run in (
        *(gradients, pure_forward, zero_weight, resuming, labels),
        *(compiling, replaying, on_device, streaming, loss_scaling, two_ranks),
    )
}
