# Name the extra images with data.pool.
recipe = "cifar100_splits"
method = dict(type="simclr")
plugins = dict(colt=dict())
