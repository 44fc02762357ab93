recipe = "cifar10_lt"
method = dict(type="simclr")
