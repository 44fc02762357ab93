# COLT, whose extra images are those that the long tail leaves unused.
recipe = "digits_lt"
data = dict(pool="unused")
method = dict(type="simclr")
plugins = dict(colt=dict())
