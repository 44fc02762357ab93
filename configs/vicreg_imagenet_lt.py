recipe = "imagenet_lt"
method = dict(type="vicreg")
