# Plankton from random weights on a CPU: the small ResNet, with the views of `specimens`.
_base_ = "cifar100_lt_cpu.py"
data = dict(_delete_=True, type="plankton", probe_shots=5)
augment = dict(
    size=48,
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
evaluation = dict(logistic=dict(labels="train"), knn=dict(k=10), finetune=dict(pad=0))

# Every method takes these views, in place of its own.
names = [
    "bcl",
    "simsiam",
    "moco",
    "supervised",
    "byol",
    "vicreg",
    "barlow_twins",
    "swav",
    "dino",
    "mae",
    "msn",
]
method_presets = {name: dict(augment=dict(_delete_=True)) for name in names}
del names
