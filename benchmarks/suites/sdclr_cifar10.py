# SDCLR's comparison on the five splits of CIFAR-10-LT, with its full and few-shot probes.
config = "simclr_cifar10_splits"
grid = {"data.published_split": [1, 2, 3, 4, 5]}
protocols = ["sgd_probe", dict(protocol="sgd_probe", options={"data.probe_shots": 45})]
parts = [dict(methods=["simclr", "sdclr"]), dict(options={"data.profile": "balanced"})]
