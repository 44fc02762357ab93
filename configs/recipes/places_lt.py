# The S²LA paper's Places-LT recipe, which is its ImageNet-LT recipe.
_base_ = "imagenet_lt.py"
data = dict(type="places_lt")
