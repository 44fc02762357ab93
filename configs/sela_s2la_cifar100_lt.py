recipe = "cifar100_lt"
method = dict(type="sela")
plugins = dict(s2la=dict())
