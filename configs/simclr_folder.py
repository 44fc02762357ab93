recipe = "folder"
method = dict(type="simclr")
