# SimCLR with and without the cosine temperature of Kukleva et al., under their kNN and SVM scores.
parts = [
    dict(
        config=["simclr_cifar100_splits", "simclr_cifar10_splits"],
        methods=["simclr", dict(type="simclr", temperature=dict(period=0.2))],
        grid={"data.published_split": [1, 2, 3, 4, 5]},
        protocols=["long_tail"],
    ),
    dict(
        config="simclr_imagenet100_lt",
        methods=["simclr", dict(type="simclr", temperature=dict(period=0.5))],
        options={"epochs": 800, "schedule.warmup": 0.0125, "data.probe_shots": 12},
        protocols=[dict(protocol="long_tail", options={"evaluation.long_tail.few_shots": "probe"})],
    ),
]
