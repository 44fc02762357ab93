# Table 2: the 100-shot linear probe on Places-LT.
config = "simclr_places_lt"
methods = ["simclr", "focal", "sdclr", "bcl"]
plugins = ["none", "s2la"]
