# DINOv2 ViT-S/14, trained further on plankton, with the views of `specimens`.
_base_ = "cifar100_lt_adapt.py"
data = dict(_delete_=True, type="plankton", probe_shots=5)
augment = dict(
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
)
