# Figure 3a: a fixed prior, from uniform (T = 0) to the true class frequencies (T = 1) and beyond.
config = "simclr_cifar100_lt"
plugins = ["fixed_prior"]
grid = {"plugins.fixed_prior.T": [0, 0.25, 0.5, 0.75, 1, 1.25, 1.5]}
seeds = [0, 1, 2]
