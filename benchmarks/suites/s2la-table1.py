# The S²LA paper's Table 1: 1,000 epochs of ResNet-18 on CIFAR-100-LT, beside the published figures.
benchmark = dict(
    version=1,
    title="The S²LA paper's Table 1",
    question="Does S²LA help each method at the paper's own length?",
    rules="ResNet-18 trains for 1,000 epochs at batch 512, and a linear probe is fitted to all 50,000 "
    "labels. An entry may change the method, plug-ins, views and optimizer. It needs a GPU.",
    published=("S²LA", 1),
    fixed={
        "data.type": "cifar100_lt",
        "data.validation": None,
        "images.probe": "31755b724ea40469",
        "images.test": "1e7ae701e48cda2d",
        "backbone.type": "cifar_resnet",
        "backbone.layers": [2, 2, 2, 2],
        "backbone.channels": [64, 128, 256, 512],
        "backbone.stem_stride": 1,
        "backbone.checkpoint": None,
        "augment.size": 32,
        "epochs": 1000,
        "batch_size": 512,
        "evaluation.probe.crop_area": None,
        "evaluation.probe.pad": 4,
        "evaluation.probe.flip": True,
        "evaluation.probe.epochs": 500,
        "evaluation.probe.batch_size": 1000,
        "evaluation.probe.lr": 0.01,
        "evaluation.probe.final_lr": 1e-6,
        "evaluation.probe.weight_decay": 5e-6,
    },
)
columns = {
    f"cifar100-r{ratio}": dict(
        title=f"CIFAR-100-LT R{ratio}",
        ratios=[ratio],
        fixed={"data.imbalance_ratio": ratio, "images.train": train},
    )
    for ratio, train in ((100, "2157371843674473"), (50, "3bc213b62c85643a"), (10, "3edd6fb42867210f"))
}
config = "simclr_cifar100_lt"
parts = [dict(methods=["simclr", "bcl", "focal", "sdclr"], plugins=["s2la", "none"])]
