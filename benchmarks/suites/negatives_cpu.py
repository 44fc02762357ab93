# HCL and iSogCLR on both small recipes. Not a paper's protocol.
methods = ["hcl", "isogclr"]
parts = [dict(config="simclr_digits_lt", seeds=[0, 1, 2]), dict(config="simclr_cifar100_lt_cpu")]
