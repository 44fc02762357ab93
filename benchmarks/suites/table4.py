# Tables 4, 10 and 11: other targets in place of the optimal-transport allocation.
config = "simclr_cifar100_lt"
plugins = ["none", "s2la", "joint", "la_soft", "la_hard", "posthoc_soft", "posthoc_hard", "oracle"]
