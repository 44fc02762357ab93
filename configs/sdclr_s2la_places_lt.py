recipe = "places_lt"
method = dict(type="sdclr")
plugins = dict(s2la=dict())
