# Figure 5: NMI of the geometric labels over time. At weight 0, S²LA watches a method and does not train.
config = "simclr_cifar100_lt"
methods = ["simclr", "focal", "sdclr", "bcl"]
plugins = ["s2la"]
grid = {"plugins.s2la.weight": [1, 0]}
