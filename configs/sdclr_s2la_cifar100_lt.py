recipe = "cifar100_lt"
method = dict(type="sdclr")
plugins = dict(s2la=dict())
