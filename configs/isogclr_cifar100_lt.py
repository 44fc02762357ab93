recipe = "cifar100_lt"
method = dict(type="isogclr")
