# SimCLR + S²LA beside its schedule alone and beside tau = 0. The three share their first half.
config = "simclr_cifar100_lt"
plugins = ["s2la", "none", dict(s2la=dict(tau=0))]
options = {"schedule.knee": 0.5, "schedule.knee_factor": 0.6}
protocols = ["standardized"]
seeds = [0, 1, 2]
