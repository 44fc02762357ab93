recipe = "cifar100_splits"
method = dict(type="sdclr")
