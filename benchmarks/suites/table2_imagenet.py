# Table 2: the 100-shot linear probe on ImageNet-LT.
config = "simclr_imagenet_lt"
methods = ["simclr", "focal", "sdclr", "bcl"]
plugins = ["none", "s2la"]
