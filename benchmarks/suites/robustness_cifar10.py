# The robustness gap on CIFAR-10, in domain and on STL-10: each long tail beside a balanced set of its size.
config = "simsiam_cifar10_lt"
methods = ["supervised", "simsiam", "moco"]
ratios = [10, 100]
grid = {"data.subsample": [1, 0.75, 0.5, 0.25, 0.125], "data.profile": ["exp", "balanced"]}
protocols = [dict(protocol="transfer", target="stl10")]
