recipe = "cifar10_lt"
method = dict(type="bcl")
plugins = dict(s2la=dict())
