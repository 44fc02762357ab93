# Name the extra images with data.pool.
recipe = "imagenet100_lt"
method = dict(type="simclr")
plugins = dict(colt=dict())
