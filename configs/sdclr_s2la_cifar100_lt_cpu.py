recipe = "cifar100_lt_cpu"
method = dict(type="sdclr")
plugins = dict(s2la=dict())
