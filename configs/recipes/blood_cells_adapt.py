# DINOv2 ViT-S/14, trained further on red blood cells. Size, shape and pallor tell their classes apart, so the
# views turn a cell but hardly zoom, and change its colour about as much as smears differ.
_base_ = "cifar100_lt_adapt.py"
data = dict(_delete_=True, type="blood_cells", probe_shots=5)
augment = dict(
    square="pad",
    crop_area=None,
    rotate=180,
    fill="border",
    scale=(0.95, 1.05),
    translate=0.07,
    jitter_strength=(0.2, 0.2, 0.2, 0.05),
)
