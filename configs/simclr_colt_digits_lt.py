recipe = "digits_lt"
data = dict(pool="unused")
method = dict(type="simclr")
plugins = dict(colt=dict())
