# COLT and its two controls on the small CIFAR recipe. The pool is the training images outside the cut.
config = "simclr_colt_cifar100_lt_cpu"
plugins = ["colt", "colt_random", "equal_steps"]
