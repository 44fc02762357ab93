# The robustness gap on the small CIFAR recipe: the long tail beside a balanced set of its size.
# Not a paper's protocol. Both methods get the same network, epochs and batch.
config = "simclr_cifar100_lt_cpu"
methods = ["simclr", "supervised"]
grid = {"data.profile": ["exp", "balanced"]}
seeds = [0, 1, 2]
