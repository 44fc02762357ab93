# MoCo v2 and SimSiam on ImageNet-LT: alone, with SAM on uniform weights and with rwSAM, then transferred.
config = ["moco_imagenet_lt", "simsiam_imagenet_lt"]
protocols = [
    dict(protocol="transfer", target="cub200"),
    dict(protocol="transfer", target="stanford_cars"),
    dict(protocol="transfer", target="oxford_pets"),
    dict(protocol="transfer", target="aircraft"),
]
parts = [dict(), dict(methods=[dict(type="rwsam", weighting="uniform"), "rwsam"])]
