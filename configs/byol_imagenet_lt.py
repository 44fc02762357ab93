recipe = "imagenet_lt"
method = dict(type="byol")
