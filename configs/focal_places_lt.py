recipe = "places_lt"
method = dict(type="focal")
