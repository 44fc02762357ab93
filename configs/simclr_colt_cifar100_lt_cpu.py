# COLT, whose extra images are those that the long tail leaves unused.
recipe = "cifar100_lt_cpu"
data = dict(pool="unused")
method = dict(type="simclr")
plugins = dict(colt=dict())
