# BCL's comparison on the five splits of CIFAR-100-LT, with its full, 100-shot and 50-shot probes.
config = "simclr_cifar100_splits"
grid = {"data.published_split": [1, 2, 3, 4, 5]}
protocols = [dict(protocol="probe", options={"data.probe_shots": shots}) for shots in (100, 50)]
parts = [
    dict(methods=["simclr", "bcl"], options={"optimizer.weight_decay": 5e-4}),
    dict(methods=["sdclr", "bcl_d"], options={"method.projector_layers": 2}),
]
