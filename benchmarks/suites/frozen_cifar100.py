# Pretrained models as they are, at 224 px, with the long-tailed labels and with 100 labels of every class.
config = "simclr_cifar100_lt_adapt"
methods = ["frozen"]
options = {"augment.size": 224, "data.probe_shots": 100, "evaluation.logistic.precision": "bf16"}
protocols = ["logistic", dict(protocol="logistic", options={"evaluation.logistic.labels": "probe"})]
parts = [
    dict(ratios=[100, 50, 10]),
    dict(options={"backbone.name": "vit_small_patch16_224.dino"}),
    dict(options={"backbone": "microsoft/resnet-50"}),
]
