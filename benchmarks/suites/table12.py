# Table 12: SeLa on its own schedule, on the common one, and with S²LA.
config = ["sela_original_cifar100_lt", "sela_cifar100_lt", "sela_s2la_cifar100_lt"]
