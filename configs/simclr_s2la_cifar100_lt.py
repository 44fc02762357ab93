recipe = "cifar100_lt"
method = dict(type="simclr")
plugins = dict(s2la=dict())
