# COLT and its two controls on the five splits of CIFAR-100-LT. Name the extra images with data.pool.
config = "simclr_cifar100_splits"
methods = ["simclr", "sdclr"]
plugins = ["colt", "colt_random", "equal_steps", "none"]
grid = {"data.published_split": [1, 2, 3, 4, 5]}
protocols = ["sgd_probe"]
