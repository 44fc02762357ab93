"""SimCLR (Chen et al., 2020)."""

from torch import Tensor

from ltssl.arguments import Added, Count
from ltssl.contract import Batch, Method, MethodSetup, Output, encode
from ltssl.methods.temperature import Temperature, scheduled_temperature
from ltssl.nets import projector
from ltssl.ops import nt_xent
from ltssl.registry import METHODS


@METHODS.register_module("simclr")
class SimCLR(Method):
    """Each view must pick out its twin among all views of the batch."""

    def __init__(
        self,
        setup: MethodSetup,
        temperature: Temperature = 0.2,
        dim: Count = 128,
        projector_layers: Added[Count] = 2,
    ) -> None:
        super().__init__(setup)
        self.projector = projector(*[setup.dim] * projector_layers, dim)
        self.temperature = scheduled_temperature(temperature, setup.epochs)

    def embed(self, views: Tensor) -> Tensor:
        return encode(views, self.backbone, self.projector)

    def view_losses(self, z: Tensor) -> Tensor:
        return nt_xent(z, self.temperature.value)

    def forward(self, batch: Batch) -> Output:
        z = self.embed(batch.views)
        return Output(self.view_losses(z).mean(0), z)
