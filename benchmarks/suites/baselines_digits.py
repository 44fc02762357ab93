# The general baselines on digits, in minutes on a CPU. Not a paper's protocol.
config = "simclr_digits_lt"
methods = ["byol", "vicreg", "barlow_twins", "swav", "dino", "mae", "msn"]
seeds = [0, 1, 2]
