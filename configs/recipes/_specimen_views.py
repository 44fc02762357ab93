# The views of a cut-out object: padded, turned by any angle, and on its own background. This is no recipe.
_views = dict(
    square="pad",
    crop_area=None,
    rotate=180,
    fill="border",
    scale=(0.7, 1.15),
    stretch=0.15,
    translate=0.07,
    object_contrast=(0.7, 1.3),
    jitter=0,
    grey=0,
    blur=0,
)
