recipe = "digits_lt"
method = dict(type="sela")
