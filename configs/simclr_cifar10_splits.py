recipe = "cifar10_splits"
method = dict(type="simclr")
