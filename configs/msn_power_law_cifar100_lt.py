# MSN with a power-law prior over its prototypes.
recipe = "cifar100_lt"
method = dict(type="msn", power=0.25)
