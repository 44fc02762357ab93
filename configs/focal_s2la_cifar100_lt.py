recipe = "cifar100_lt"
method = dict(type="focal")
plugins = dict(s2la=dict())
