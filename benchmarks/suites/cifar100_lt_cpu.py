# The four main methods with and without S²LA, on the small CIFAR recipe. Not the paper's protocol.
config = "simclr_cifar100_lt_cpu"
protocols = ["standardized"]
parts = [
    dict(methods=["simclr", "bcl", "focal", "sdclr"], plugins=["none", "s2la"]),
    dict(methods=["untrained"]),
]
