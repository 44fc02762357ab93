recipe = "cifar100_lt"
method = dict(type="bcl")
plugins = dict(s2la=dict())
