# Table 3: logit-adjusted fine-tuning on ImageNet-LT. The untrained cell is the table's LA column.
config = "simclr_imagenet_lt"
protocols = ["finetune"]
parts = [
    dict(methods=["simclr", "focal", "sdclr", "bcl"], plugins=["none", "s2la"]),
    dict(methods=["untrained"]),
]
