recipe = "imagenet_lt"
method = dict(type="barlow_twins")
