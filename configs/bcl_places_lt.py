recipe = "places_lt"
method = dict(type="bcl")
