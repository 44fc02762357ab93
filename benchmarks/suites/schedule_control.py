# Whether S²LA's gain is its two-stage learning rate: SimCLR with and without it, on that schedule.
config = "simclr_cifar100_lt"
plugins = ["none", "s2la"]
options = {"schedule.knee": 0.5, "schedule.knee_factor": 0.6}
seeds = [0, 1, 2]
