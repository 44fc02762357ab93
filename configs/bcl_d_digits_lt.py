recipe = "digits_lt"
method = dict(type="bcl_d")
