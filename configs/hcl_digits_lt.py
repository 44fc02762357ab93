recipe = "digits_lt"
method = dict(type="hcl")
