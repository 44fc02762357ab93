recipe = "cifar100_lt_cpu"
method = dict(type="simclr")
plugins = dict(s2la=dict())
