# The general baselines on CIFAR-100-LT with their published recipes, with and without S²LA.
config = "simclr_cifar100_lt"
methods = ["byol", "vicreg", "barlow_twins", "swav", "dino", "mae", "msn", dict(type="msn", power=0.25)]
plugins = ["none", "s2la"]
seeds = [0, 1, 2]
