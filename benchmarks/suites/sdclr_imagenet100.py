# SDCLR's comparison on ImageNet-100-LT, with its full and 12-shot probes.
config = "simclr_imagenet100_lt"
protocols = ["sgd_probe", dict(protocol="sgd_probe", options={"data.probe_shots": 12})]
parts = [dict(methods=["simclr", "sdclr"]), dict(options={"data.profile": "balanced"})]
