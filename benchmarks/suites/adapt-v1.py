# Methods, from a pretrained model: two epochs from DINOv2 at 56 px. Each run also scores its start.
benchmark = dict(
    version=1,
    title="Methods, from a pretrained model",
    question="Which method best adapts a pretrained model to long-tailed images, without their labels?",
    rules="DINOv2 ViT-S/14 trains for two epochs at 56 px and batch 128, and a logistic regression is "
    "fitted to all training labels. An entry may change the method, plug-ins, views and optimizer.",
    metric="logistic",
    fixed={
        "backbone.name": "vit_small_patch14_dinov2.lvd142m",
        "backbone.digest": "sha256:04d27f3400d059fc0cfd7d17dd1909a75bf3ea8fb3eeb48b97cb99e57ee20081",
        "backbone.checkpoint": None,
        "backbone.options": {"img_size": 56},
        "augment.size": 56,
        "epochs": 2,
        "batch_size": 128,
        "data.validation": None,
        "evaluation.logistic.labels": "train",
        "evaluation.logistic.strengths": None,
        "evaluation.logistic.adjust": True,
        "evaluation.logistic.iterations": 1000,
    },
)
_five_labels = ["probe", dict(protocol="logistic", options={"evaluation.logistic.labels": "probe"})]
columns = {
    f"cifar100-r{ratio}": dict(
        title=f"CIFAR-100-LT R{ratio}",
        config="simclr_cifar100_lt_adapt",
        ratios=[ratio],
        fixed={
            "data.type": "cifar100_lt",
            "data.imbalance_ratio": ratio,
            "images.train": train,
            "images.test": "1e7ae701e48cda2d",
        },
    )
    for ratio, train in ((100, "2157371843674473"), (50, "3bc213b62c85643a"), (10, "3edd6fb42867210f"))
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
options = {"evaluation.logistic.precision": "auto"}
parts = [
    dict(methods=["simclr", "focal", "sdclr", "bcl"], plugins=["none", "s2la"]),
    dict(methods=["sela", "rwsam", "dino", "msn"]),
]
