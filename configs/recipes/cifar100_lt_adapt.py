# DINOv2 ViT-S/14, trained further on CIFAR-100-LT at a size that suits a CPU. All methods share the schedule.
epochs = 2
batch_size = 128
data = dict(type="cifar100_lt", imbalance_ratio=100, probe_shots=10)
backbone = dict(type="timm", name="vit_small_patch14_dinov2.lvd142m", pretrained=True, label_free=True)
augment = dict(size=56, crop_area=(0.4, 1.0), grey=0.1)
adapt = dict(blocks=12, lr=3e-5)
evaluation = dict(logistic=dict(labels="train"), probe=dict(pad=0, flip=False), knn=dict(k=10))
runtime = dict(knn_every=0, cpu_fallback=True)
method_presets = dict(sdclr=dict(arguments=dict(prune_linear=True)))  # a ViT has hardly any convolutions
