recipe = "cifar100_lt_cpu"
method = dict(type="bcl")
plugins = dict(s2la=dict())
