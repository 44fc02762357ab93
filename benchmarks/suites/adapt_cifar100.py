# DINOv2 at 56 px, trained further on CIFAR-100-LT. Each run also scores its start.
config = "simclr_cifar100_lt_adapt"
methods = ["simclr", "bcl"]
plugins = ["none", "s2la"]
seeds = [0, 1, 2]
options = {"evaluation.logistic.precision": "bf16"}
