recipe = "cifar100_lt_cpu"
method = dict(type="hcl")
