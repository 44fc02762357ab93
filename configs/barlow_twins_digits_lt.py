recipe = "digits_lt"
method = dict(type="barlow_twins")
