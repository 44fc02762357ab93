# The temperature schedule of Kukleva et al. (2023): five periods over the run.
recipe = "cifar100_lt"
method = dict(type="simclr", temperature=dict(low=0.1, high=1.0, period=0.2))
epochs = 2000
