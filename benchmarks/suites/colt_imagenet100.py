# COLT and its two controls on ImageNet-100-LT. Name the extra images with data.pool.
config = "simclr_imagenet100_lt"
plugins = ["colt", "colt_random", "equal_steps", "none"]
protocols = ["sgd_probe"]
