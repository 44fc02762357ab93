"""Trying the backbone and the components on made-up images, so that a mistake shows before training."""

from typing import Any

import torch
from torch import Tensor, nn

from ltssl.contract import Batch, Method, Output, Plugin, chooses_images
from ltssl.engine.learner import Learner
from ltssl.errors import UserError
from ltssl.evaluation.features import frozen

_CPU = torch.device("cpu")
TRIAL = 4  # images in the forward pass that checks a component's shapes


def feature_width(backbone: nn.Module, size: int) -> int:
    try:
        with frozen(backbone, _CPU):
            features = backbone(torch.zeros(2, 3, size, size))
    except (RuntimeError, AssertionError, ValueError) as error:
        raise UserError(
            f"The backbone cannot take images of {size} x {size}: {error}\nChange `augment.size`, or tell "
            f"the model its size, as with backbone.options.img_size={size}."
        ) from None
    if not isinstance(features, Tensor) or features.dim() != 2:
        raise UserError("The backbone must give one vector for each image, [N, D]. Pool its output.")
    return features.shape[1]


def made_up_batch(method: Method, index: Tensor) -> Batch:
    """Random numbers in the shapes of `method`'s batches."""

    def views(count: int, size: int) -> Tensor:
        return torch.randn(count, len(index), 3, size, size)

    main, groups = views(method.num_views, method.augment.size), method.view_groups
    named = {name: views(g.count, g.augment.size) for name, g in zip(groups.names, groups.named, strict=True)}
    noise = None if method.noise_shape is None else torch.rand(len(index), *method.noise_shape)
    return Batch(main, index, named, noise)


def _shapes(network: nn.Module) -> dict[str, Any]:
    return {name: tensor.shape for name, tensor in network.state_dict().items()}


def check_crop_size(name: str, backbone: nn.Module, size: int) -> None:
    try:
        feature_width(backbone, size)
    except UserError as error:
        raise UserError(
            f"{name} has views of {size} px, which do not suit the backbone. {str(error).splitlines()[0]}\n"
            "Give those views another size, or choose a backbone that takes several sizes."
        ) from None


def check_evaluated(learner: Learner, backbone: nn.Module) -> None:
    if learner.backbone_name is None:
        raise UserError("`evaluated_network` must return one of the method's own modules, not a new one.")
    if learner.backbone is not learner.method.backbone and _shapes(learner.backbone) != _shapes(backbone):
        raise UserError(
            "`evaluated_network` must return a copy of the backbone without any head, such as teacher[0]."
        )


def _shape(value: Any) -> Any:
    return list(value.shape) if isinstance(value, Tensor) else type(value).__name__


def tried_method(name: str, method: Method, batch: Batch) -> Output:
    if type(method).forward is Method.forward:
        raise UserError(f"{name} has no `forward`. Write one that returns an ltssl.Output.")
    with frozen(method, _CPU), torch.enable_grad():
        out = method(batch)
    if not isinstance(out, Output):
        raise UserError(f"{name}'s forward must return an ltssl.Output, not {type(out).__name__}.")
    _check_loss(name, out.loss)
    if not out.loss.requires_grad:
        raise UserError(f"{name}'s loss has no gradient. Look for a detach, or a no_grad around the network.")
    if not isinstance(out.z, Tensor) or out.z.dim() != 3 or out.z.shape[1] != TRIAL:
        raise UserError(
            f"{name} gives z as {_shape(out.z)} for {TRIAL} images. It must be [views, images, width], "
            "as `ltssl.encode` returns it."
        )
    for key, extra in out.extras.items():
        if not isinstance(extra, Tensor) or extra.shape[:1] != (TRIAL,):
            raise UserError(
                f"{name} gives extras[{key!r}] as {_shape(extra)}. It needs a row for each image."
            )
    for key, scalar in out.log.items():
        if _shape(scalar) != []:
            raise UserError(f"{name} gives log[{key!r}] as {_shape(scalar)}. It must be a scalar tensor.")
    return out


def try_plugin(name: str, plugin: Plugin, batch: Batch, out: Output) -> None:
    if type(plugin).forward is Plugin.forward and not chooses_images(plugin):
        raise UserError(f"{name} has neither `forward` nor `epoch_images`, so it would change nothing.")
    with frozen(plugin, _CPU):
        _check_loss(name, plugin(batch, out))


def _check_loss(name: str, loss: Any) -> None:
    if _shape(loss) != [TRIAL]:
        raise UserError(
            f"{name} gives its loss as {_shape(loss)} for {TRIAL} images. Return one loss for each image, "
            "without taking their mean."
        )
