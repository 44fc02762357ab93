# Table 1: the linear probe on CIFAR-100-LT, main cells first. It also gives Table 6 and Figure 3c.
config = "simclr_cifar100_lt"
seeds = [0, 1, 2]
protocols = ["standardized"]
parts = [
    dict(methods=["simclr", "bcl"], plugins=["s2la"]),
    dict(methods=["simclr", "bcl"]),
    dict(methods=["focal", "sdclr"], plugins=["s2la", "none"]),
    dict(methods=["simclr", "bcl", "focal", "sdclr"], plugins=["s2la", "none"], ratios=[50, 10]),
]
