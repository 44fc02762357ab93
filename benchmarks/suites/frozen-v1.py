# Frozen models: pretrained models as they are, at 224 px.
benchmark = dict(
    version=1,
    title="Frozen models",
    question="Which pretrained model serves rare classes best, with no further training?",
    rules="A model embeds the images at 224 px, and a logistic regression is fitted to all training labels. "
    "An entry is any pretrained model, with its own input statistics.",
    metric="logistic",
    allow_labels=True,
    fixed={
        "method.type": "external",
        "augment.size": 224,
        "data.validation": None,
        "evaluation.logistic.labels": "train",
        "evaluation.logistic.strengths": None,
        "evaluation.logistic.adjust": True,
        "evaluation.logistic.iterations": 1000,
    },
)
_five_labels = ["logistic", dict(protocol="logistic", options={"evaluation.logistic.labels": "probe"})]
columns = {
    "cifar100-r100": dict(
        title="CIFAR-100-LT R100",
        config="simclr_cifar100_lt_adapt",
        protocols=["logistic"],
        fixed={
            "data.type": "cifar100_lt",
            "data.imbalance_ratio": 100,
            "images.train": "2157371843674473",
            "images.test": "1e7ae701e48cda2d",
        },
    )
} | {
    name: dict(title=title, config=f"simclr_{name}_adapt", protocols=_five_labels, fixed={"data.type": name})
    for name, title in (("plankton", "Plankton"), ("fish4knowledge", "Fish"), ("blood_cells", "Blood cells"))
}
methods = ["frozen"]
options = {"augment.size": 224, "evaluation.logistic.precision": "bf16"}
parts = [
    dict(),
    dict(options={"backbone.name": "vit_small_patch16_224.dino"}),
    dict(options={"backbone": "microsoft/resnet-50"}),
]
