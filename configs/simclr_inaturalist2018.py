recipe = "inaturalist2018"
method = dict(type="simclr")
