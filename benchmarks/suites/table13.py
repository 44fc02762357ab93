# Table 13: the 100-shot and the full-shot probe on ImageNet-LT, of the same runs.
config = "simclr_imagenet_lt"
plugins = ["none", "s2la"]
protocols = [dict(protocol="probe", options={"data.probe_shots": "all"})]
