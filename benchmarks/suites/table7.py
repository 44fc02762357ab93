# Table 7: all of CIFAR-100, balanced.
config = "simclr_cifar100_lt"
methods = ["simclr", "focal", "sdclr", "bcl"]
plugins = ["none", "s2la"]
ratios = [1]
