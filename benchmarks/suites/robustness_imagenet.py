# The robustness gap on ImageNet, in domain and on four other data sets.
config = "moco_imagenet_lt"
methods = ["supervised", "moco", "simsiam"]
ratios = [250, 400]
grid = {"data.subsample": [1, 0.75, 0.5, 0.25, 0.125], "data.profile": ["exp", "balanced"]}
options = {"data.probe_shots": "all"}
protocols = [
    dict(protocol="transfer", target="cub200"),
    dict(protocol="transfer", target="stanford_cars"),
    dict(protocol="transfer", target="oxford_pets"),
    dict(protocol="transfer", target="aircraft"),
]
