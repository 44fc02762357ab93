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
    name: dict(
        title=title,
        config=f"simclr_{name}_adapt",
        protocols=_five_labels,
        fixed={"data.type": name, "images.train": train, "images.test": test},
    )
    for name, title, train, test in (
        ("plankton", "Plankton", "3cefbfab8e61d85b", "819e944f65331b44"),
        ("fish4knowledge", "Fish", "ed7edd01d4a06c63", "4a42ef0e3117e79c"),
        ("blood_cells", "Blood cells", "66182138c3e9a3b8", "b5c16c449d4f5479"),
    )
}
methods = ["frozen"]
options = {"augment.size": 224, "evaluation.logistic.precision": "auto"}
parts = [
    dict(),
    dict(options={"backbone.name": "vit_small_patch16_224.dino"}),
    dict(options={"backbone": "microsoft/resnet-50"}),
]
