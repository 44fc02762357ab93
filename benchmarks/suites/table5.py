# Table 5: a random classifier, and the ETF as a projector only.
config = "simclr_cifar100_lt"
plugins = ["none", "s2la", "s2la_random", "etf_projector"]
ratios = [100, 50, 10]
