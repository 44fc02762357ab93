# BCL with S²LA on CIFAR-100-LT.
recipe = "cifar100_lt"
method = dict(type="bcl")
plugins = dict(s2la=dict())
