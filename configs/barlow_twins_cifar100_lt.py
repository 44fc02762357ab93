recipe = "cifar100_lt"
method = dict(type="barlow_twins")
