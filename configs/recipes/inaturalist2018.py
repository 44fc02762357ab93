# The ImageNet-LT recipe on iNaturalist 2018. This choice is ours, and compares with no published figure.
_base_ = "imagenet_lt.py"
data = dict(type="inaturalist2018")
