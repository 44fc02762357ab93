"""A user's components, written as the manuals of 1a990d0 and 5e2394c show."""

import torch

import ltssl
from ltssl.nets import projector
from ltssl.ops import gather, local_part, unit


@ltssl.METHODS.register_module("dcl")
class DCL(ltssl.Method):
    def __init__(self, setup: ltssl.MethodSetup, temperature: float = 0.2) -> None:
        super().__init__(setup)
        self.projector = projector(setup.dim, setup.dim, 8)
        self.temperature = temperature

    def forward(self, batch: ltssl.Batch) -> ltssl.Output:
        z = ltssl.encode(batch.views, self.backbone, self.projector)
        with torch.autocast(z.device.type, enabled=False):
            mine = unit(z)
            everyone = gather(mine, dim=1)
            images = torch.arange(everyone.shape[1], device=z.device)
            same_image = local_part(images)[:, None] == images.repeat(2)
            logits = mine @ everyone.flatten(0, 1).T / self.temperature
            negatives = logits.masked_fill(same_image, -torch.inf).logsumexp(-1)
            positive = (mine[0] * mine[1]).sum(-1) / self.temperature
        return ltssl.Output(loss=negatives.mean(0) - positive, z=z)


@ltssl.PLUGINS.register_module("closer")
class Closer(ltssl.Plugin):
    def forward(self, batch: ltssl.Batch, out: ltssl.Output) -> torch.Tensor:
        return 1 - (unit(out.z[0]) * unit(out.z[1])).sum(-1)


if hasattr(ltssl, "EVALUATORS"):

    @ltssl.EVALUATORS.register_module("centroids")
    def centroids(subject, metric: str = "euclidean"):
        from sklearn.neighbors import NearestCentroid

        test, _ = subject.features("test")
        classifier = NearestCentroid(metric=metric).fit(*subject.features("probe"))
        return {"centroid": subject.accuracy(classifier.predict(test)), "variance": test.var()}
