# Methods, from random weights: 30 epochs of the small ResNet.
benchmark = dict(
    version=1,
    title="Methods, from random weights",
    question="Which method learns the most from long-tailed images alone, on a CPU's budget?",
    rules="A ResNet-10 with 256 features trains for 30 epochs. CIFAR is scored by a linear probe on 100 "
    "labels a class, and plankton by a logistic regression on all training labels. An entry may change the "
    "method, plug-ins, views and optimizer.",
    fixed={
        "backbone.type": "cifar_resnet",
        "backbone.layers": [1, 1, 1, 1],
        "backbone.channels": [32, 64, 128, 256],
        "backbone.stem_stride": 2,
        "backbone.checkpoint": None,
        "epochs": 30,
        "data.validation": None,
    },
)
columns = {
    "cifar100-r100": dict(
        title="CIFAR-100-LT R100",
        config="simclr_cifar100_lt_cpu",
        metric="linear",
        fixed={
            "data.type": "cifar100_lt",
            "data.imbalance_ratio": 100,
            "images.train": "2157371843674473",
            "images.probe": "83f81df911cb41d6",
            "images.test": "1e7ae701e48cda2d",
            "augment.size": 32,
            "batch_size": 256,
            "evaluation.probe.crop_area": None,
            "evaluation.probe.pad": 0,
            "evaluation.probe.flip": False,
            "evaluation.probe.epochs": 500,
            "evaluation.probe.batch_size": 1000,
            "evaluation.probe.lr": 0.01,
            "evaluation.probe.final_lr": 1e-6,
            "evaluation.probe.weight_decay": 5e-6,
        },
    ),
    "plankton": dict(
        title="Plankton",
        config="simclr_plankton_cpu",
        metric="logistic",
        fixed={
            "data.type": "plankton",
            "images.train": "3cefbfab8e61d85b",
            "images.test": "819e944f65331b44",
            "augment.size": 48,
            "batch_size": 256,
            "evaluation.logistic.labels": "train",
            "evaluation.logistic.strengths": None,
            "evaluation.logistic.adjust": True,
            "evaluation.logistic.iterations": 1000,
        },
    ),
}
parts = [
    dict(methods=["simclr", "bcl"], plugins=["none", "s2la"]),
    dict(methods=["untrained", "supervised", "focal", "sdclr", "sela", "rwsam"]),
]
