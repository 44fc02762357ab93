# The general baselines on the small CIFAR recipe. Not a paper's protocol.
config = "simclr_cifar100_lt_cpu"
methods = ["byol", "vicreg", "barlow_twins", "swav", "dino", "mae", "msn"]
