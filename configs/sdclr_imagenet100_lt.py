recipe = "imagenet100_lt"
method = dict(type="sdclr")
