# Figure 3b: the strength of the adjustment.
config = "simclr_s2la_cifar100_lt"
grid = {"plugins.s2la.tau": [-0.1, -0.05, -0.02, 0, 0.02, 0.05, 0.1]}
