# How far 300 and 1,000 labels go on CIFAR-100-LT, by the rule that chooses their images.
config = "simclr_cifar100_lt_adapt"
methods = ["frozen"]
options = {"evaluation.label_budget.counts": [300, 1000], "evaluation.label_budget.seeds": 3}
protocols = [
    dict(
        protocol="label_budget",
        options={"evaluation.label_budget.rules": ["rare_first", "herding", "kcenter", "kmeans"]},
    ),
    dict(protocol="label_budget", options={"evaluation.label_budget.rounds": 3}),
]
parts = [
    dict(options={"augment.size": 112}),
    dict(options={"augment.size": 96, "backbone": "resnet18.a1_in1k"}),
]
