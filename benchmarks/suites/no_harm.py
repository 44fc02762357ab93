# Whether the defaults for a user's folder hurt a pretrained model, on about 1,000 images at 112 px.
config = "simclr_folder"
methods = ["simclr", "bcl", "dino"]
grid = {"backbone": ["vit_small_patch14_dinov2.lvd142m", "resnet18.a1_in1k"]}
options = {
    "data": dict(type="cifar100_lt", imbalance_ratio=10, subsample=0.05, probe_shots=2),
    "augment.size": 112,
    "evaluation.logistic.labels": "train",
    "evaluation.logistic.precision": "bf16",
    "runtime.knn_every": 0,
}
