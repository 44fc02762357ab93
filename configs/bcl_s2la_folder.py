recipe = "folder"
method = dict(type="bcl")
plugins = dict(s2la=dict())
