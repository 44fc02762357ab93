"""A method and its plug-ins as one module."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from ltssl.contract import Batch, Component, Epoch, Method, Output, Plugin, Scheduled, chooses_images
from ltssl.device import Placement
from ltssl.nets.adapt import hold_statistics


@dataclass
class Pass:
    """What one forward pass gave, without gradient."""

    out: Output
    scalars: dict[str, Tensor]


class Learner(nn.Module):
    """The loss of a sample is the method's, plus each plug-in's times its weight."""

    def __init__(self, method: Method, plugins: Mapping[str, Plugin], placement: Placement) -> None:
        super().__init__()
        self.method, self.plugins, self.placement = method, nn.ModuleDict(plugins), placement
        self._plugins = dict(plugins)
        self._active: list[str] = []
        # Compiled apart, so that a plug-in that starts late does not compile the backbone again.
        self.views = placement.compiled(method.views)
        self._groups = placement.compiled(method.view_groups.apart)
        self._method = placement.compiled(method.forward)
        self._losses: dict[str, Callable[[Batch, Output], Tensor]] = {
            name: placement.compiled(plugin.forward) for name, plugin in plugins.items()
        }

    @property
    def backbone(self) -> nn.Module:
        """The network that is evaluated."""
        return self.method.evaluated_network()

    @property
    def backbone_name(self) -> str | None:
        """Where that network lies in the state dict."""
        return next((name for name, module in self.named_modules() if module is self.backbone), None)

    @torch.no_grad()
    def batch(self, images: Tensor, index: Tensor, *crops: Tensor) -> Batch:
        """Make a method's batch from what a `Feed` gives."""
        views, shape = self.views(images, index), self.method.noise_shape
        groups = self._groups(images, crops) if self.method.view_groups.names else {}
        noise = None if shape is None else torch.rand(len(index), *shape, device=index.device)
        return Batch(views, index, groups, noise)

    @property
    def components(self) -> dict[str, Component]:
        return {"method": self.method, **self._plugins}

    def idle_epochs(self, epochs: int) -> int:
        """Count the first epochs of a run, short of its last, that go as they would without the plug-ins."""
        plugins, last = self._plugins.values(), epochs - 1
        if any(map(chooses_images, plugins)):
            return 0
        return next((epoch for epoch in range(last) if any(it.weight.at(epoch) for it in plugins)), last)

    @property
    def phase(self) -> Any:
        """Changes when a step runs other operations than before."""
        return list(self._active), [component.phase for component in self.components.values()]

    @property
    def uses_labels(self) -> bool:
        return any(module.uses_labels for module in self.modules() if isinstance(module, Component))

    @torch.no_grad()
    def epoch_images(self, ctx: Epoch, images: Tensor) -> Tensor:
        for component in self.components.values():
            images = torch.as_tensor(component.epoch_images(ctx, images)).cpu()
        return images

    @torch.no_grad()
    def begin_epoch(self, ctx: Epoch) -> None:
        hold_statistics(self.train())
        for module in self.modules():
            if isinstance(module, Scheduled):
                module.advance(ctx.number)
        self.method.begin_epoch(ctx)
        self._begin_plugins(ctx)
        self._active = [name for name, plugin in self._plugins.items() if plugin.weight.at(ctx.number) != 0]

    def _begin_plugins(self, ctx: Epoch) -> None:
        for plugin in self._plugins.values():
            plugin.begin_epoch(ctx)

    def forward(self, batch: Batch) -> tuple[Tensor, Pass]:
        with self.placement.autocast():
            out = self._method(batch)
        out = Output(out.loss.float(), out.z.float(), out.extras, out.log)
        loss, scalars = out.loss, dict(out.log)
        for name in self._active:
            extra = self._losses[name](batch, out)
            loss = loss + self._plugins[name].weight.value * extra
            scalars[f"{name}/loss"] = extra.mean()
        scalars["loss"] = loss.mean()
        kept = Output(out.loss.detach(), out.z.detach(), _detached(out.extras), _detached(out.log))
        return loss, Pass(kept, _detached(scalars))

    def train_step(self, *_: Any) -> None:
        """Refuse. mmengine's Runner looks for this name, but `Step` does the work."""
        raise NotImplementedError("ltssl trains through runner.train_loop.step.")


def _detached(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name: tensor.detach() for name, tensor in tensors.items()}
