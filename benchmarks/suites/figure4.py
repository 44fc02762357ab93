# Figure 4: the embedding's width d. The ETF needs d of 100 or more, and learned prototypes take any.
config = "simclr_cifar100_lt"
parts = [
    dict(plugins=["s2la"], grid={"method.dim": [128, 256, 512]}),
    dict(plugins=["s2la_learned"], grid={"method.dim": [16, 32, 64, 128, 256, 512]}),
]
