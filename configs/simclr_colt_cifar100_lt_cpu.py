recipe = "cifar100_lt_cpu"
data = dict(pool="unused")
method = dict(type="simclr")
plugins = dict(colt=dict())
