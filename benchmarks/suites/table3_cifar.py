# Table 3: logit-adjusted fine-tuning on CIFAR-100-LT. The untrained cell is the table's LA column.
config = "simclr_cifar100_lt"
protocols = ["finetune"]
parts = [
    dict(methods=["simclr", "focal", "sdclr", "bcl"], plugins=["none", "s2la"]),
    dict(methods=["untrained"]),
]
