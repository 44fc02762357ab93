# SimSiam on CIFAR-10-LT: alone, with SAM on uniform weights, with rwSAM, and on balanced images.
config = "simsiam_cifar10_lt"
grid = {"data.subsample": [1, 0.75, 0.5, 0.25]}
parts = [
    dict(methods=["simsiam", dict(type="rwsam", weighting="uniform"), "rwsam"]),
    dict(options={"data.profile": "balanced"}),
]
