# Your own cut-out objects with no upright, such as cells, plankton and seeds.
_base_ = "folder.py"
augment = dict(
    size=112,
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
evaluation = dict(probe=dict(crop_area=None), finetune=dict(crop_area=None), transfer=dict(crop_area=None))

# Every method takes these views, in place of its own crops and colours.
same = dict(augment=dict(_delete_=True))
method_presets = dict(
    simsiam=same,
    moco=same,
    supervised=same,
    vicreg=same,
    mae=same,
    byol=dict(same, arguments=dict(second_view=None)),
    barlow_twins=dict(same, arguments=dict(second_view=None)),
    swav=dict(same, arguments=dict(local_crops=0, local_view=None)),
    dino=dict(same, arguments=dict(second_view=None, local_crops=0, local_view=None)),
    msn=dict(same, arguments=dict(local_crops=0, local_view=None)),
)
del same
