recipe = "digits_lt"
method = dict(type="isogclr")
