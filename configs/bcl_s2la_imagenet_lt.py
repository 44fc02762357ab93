# BCL with S²LA on ImageNet-LT.
recipe = "imagenet_lt"
method = dict(type="bcl")
plugins = dict(s2la=dict())
