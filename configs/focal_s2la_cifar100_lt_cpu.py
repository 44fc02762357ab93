recipe = "cifar100_lt_cpu"
method = dict(type="focal")
plugins = dict(s2la=dict())
