"""From a resolved config to the objects it describes."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import torch
from mmengine.runner import set_random_seed
from torch import Tensor, nn

from ltssl.augment import Augment
from ltssl.config import Config
from ltssl.config.plan import ComponentPlan, Plan
from ltssl.contract import Method, MethodSetup, Setup
from ltssl.data import ImageSet, Splits
from ltssl.data.loading import check_validation_unseen
from ltssl.device import Placement
from ltssl.device.global_norm import synchronise_norms
from ltssl.engine.learner import Learner
from ltssl.engine.stems import check_stem
from ltssl.engine.trial_pass import (
    TRIAL,
    check_crop_size,
    check_evaluated,
    feature_width,
    made_up_batch,
    tried_method,
    try_plugin,
)
from ltssl.errors import UserError
from ltssl.nets import build_backbone
from ltssl.nets.backbones import for_any_size
from ltssl.nets.patches import check_whole_patches, in_whole_patches
from ltssl.ops import world_size


def check_batch_size(batch_size: int, images: int) -> None:
    if batch_size > images:
        raise UserError(
            f"The batch of {batch_size} is larger than the training set of {images:,} images, so no step "
            f"would run. Pass --batch-size {images} or less."
        )
    if batch_size % world_size() or batch_size < 2 * world_size():
        raise UserError(
            f"{world_size()} ranks cannot share a batch of {batch_size}: each needs an equal part, of two "
            "images or more. Change --batch-size or the number of ranks."
        )


def suited(placement: Placement, backbone: nn.Module, size: int) -> Placement:
    """Switch `placement` to fp32 if a strided convolution sees one pixel: oneDNN's bf16 gradient is wrong."""
    if placement.precision == "fp32" or placement.device.type != "cpu":
        return placement
    sides: list[int] = []
    with ExitStack() as hooks:
        for layer in backbone.modules():
            if isinstance(layer, nn.Conv2d) and max(layer.stride) > 1 and max(layer.kernel_size) > 1:
                hooks.enter_context(
                    layer.register_forward_pre_hook(lambda _, x: sides.extend(x[0].shape[2:]))
                )
        feature_width(backbone, size)
    if 1 not in sides:
        return placement
    why = (
        f"16 bits are unsafe on a CPU when the backbone shrinks {size} px to one pixel before its last stride"
    )
    return replace(placement, bf16=False, fp16=False, reasons={**placement.reasons, "precision": why})


def pool_of(plan: Plan, splits: Splits) -> ImageSet | None:
    """Return `data.pool`, if a component uses it."""
    users = [choice.name for choice in plan.components if choice.kind.uses_pool]
    if users and splits.pool is None:
        raise UserError(
            f"{users[0]} trains on extra images. Set `data.pool` to a folder, a list, a .parquet or a .npy "
            "file, or to `unused` for the images that the long-tailed cut leaves out."
        )
    return splits.pool() if users and splits.pool else None


def build_learner(
    config: Config, splits: Splits, placement: Placement, resumed: bool = False, weights: bool = True
) -> Learner:
    """Build the untrained learner, on its device. The seed alone decides its weights, on every rank.

    Without `weights`, those that the backbone starts from are not read.
    """
    plan = Plan.of(config)
    extra = len(pool_of(plan, splits) or ())
    facts = Setup(0, len(splits.train) + extra, plan.epochs, plan.seed, None, extra, resumed)

    def built(section: Mapping[str, Any]) -> tuple[nn.Module, Method]:
        set_random_seed(plan.seed)
        backbone, augment = build_backbone(section, weights), Augment(**plan.augment)
        known = replace(facts, dim=feature_width(backbone, augment.size))
        if plan.adapt:
            plan.adapt.freeze(backbone, augment.size)
        setup = MethodSetup(**vars(known), backbone=backbone, augment=augment)
        return backbone, _component(plan.method, setup, splits)

    backbone, method = built(plan.backbone)
    size = plan.augment["size"]
    if not resumed:
        check_whole_patches(backbone, size)
        check_stem(config, backbone)
    others = {views.augment.size for views in method.view_groups.named} - {size}
    if others and (section := for_any_size(plan.backbone, backbone)):
        if (whole := in_whole_patches(backbone, size)) != size:
            raise UserError(
                f"{plan.method.name} has views of several sizes, which must each be a whole number of the "
                f"backbone's patches. Set `augment.size={whole}`, or another such size."
            )
        backbone, method = built(section)
    for other in sorted(others):
        check_crop_size(plan.method.name, backbone, other)
    for side in (size, *others):
        placement = suited(placement, backbone, side)
    batch = made_up_batch(method, torch.arange(TRIAL) % len(splits.train))
    out = tried_method(plan.method.name, method, batch)
    plugins = {}
    for choice in plan.plugins:
        plugins[choice.name] = _component(choice, replace(facts, dim=out.z.shape[-1]), splits)
        try_plugin(choice.name, plugins[choice.name], batch, out)
    if placement.synchronised:
        synchronise_norms(nn.ModuleList([method, *plugins.values()]))
    learner = Learner(method, plugins, placement)
    check_evaluated(learner, backbone)
    placement.move(learner)
    return learner


def _component(choice: ComponentPlan, setup: Setup, splits: Splits) -> Any:
    wrapped = {slot: _component(inner, setup, splits) for slot, inner in choice.wrapped.items()}
    if choice.kind.uses_labels:
        setup = replace(setup, labels=_labels(choice.name, setup, splits))
    component = choice.kind(setup, **choice.arguments, **wrapped)
    if len(wrapped) == 1:
        _pass_through(component, *wrapped.values())
    return component


def _pass_through(wrapper: Method, base: Method) -> None:
    """Give a wrapper its base's views, parameters and networks, except those that it defines itself."""
    if base.view_groups.declared and not wrapper.view_groups.declared:
        wrapper.view_groups, wrapper.num_views = base.view_groups, base.num_views
    wrapper.noise_shape = wrapper.noise_shape or base.noise_shape
    for name in ("epoch_images", "parameter_groups", "evaluated_network", "embedding_network"):
        outer, inner = (
            getattr(type(method), name) is not getattr(Method, name) for method in (wrapper, base)
        )
        if not outer and (inner or name == "embedding_network"):
            vars(wrapper)[name] = getattr(base, name)


def _labels(name: str, setup: Setup, splits: Splits) -> Tensor:
    if setup.num_pool:
        raise UserError(f"{name} trains with labels, so it cannot train on the unlabelled `data.pool`.")
    if splits.train.labels is None:
        raise UserError(
            f"{name} trains with labels, and not all of these images have one. Sort them into class "
            "folders, or leave the unlabelled ones out with data.unlabelled=False."
        )
    if not setup.resumed:
        check_validation_unseen(splits)
    return torch.tensor(splits.train.labels)
