# CIFAR-100-LT in minutes on two cores. Its figures compare with no published ones.
epochs = 30
batch_size = 256
data = dict(type="cifar100_lt", imbalance_ratio=100, probe_shots=100)
backbone = dict(type="cifar_resnet", layers=(1, 1, 1, 1), channels=(32, 64, 128, 256), stem_stride=2)
augment = dict(size=32, crop_area=(0.1, 1.0))
optimizer = dict(lr=0.3, weight_decay=5e-4)
schedule = dict(warmup=0.05)
evaluation = dict(
    probe=dict(pad=0, flip=False), knn=dict(k=20), finetune=dict(epochs=30), transfer=dict(steps=2000)
)
runtime = dict(knn_every=10, cpu_fallback=True)

method_presets = dict(
    sdclr=dict(backbone=dict(init="kaiming")),
    hcl=dict(arguments=dict(class_prior=0.05)),
    isogclr=dict(optimizer=dict(lr=0.6)),
    bcl=dict(augment=dict(interpolation="bicubic")),
    simsiam=dict(arguments=dict(dim=512, predictor_dim=128), augment=dict(crop_area=(0.2, 1.0))),
    moco=dict(optimizer=dict(lr=0.06), augment=dict(crop_area=(0.2, 1.0))),
    supervised=dict(augment=dict(crop_area=None, translate=0.125, jitter=0, grey=0)),
)
# The general baselines. These presets are ours.
adamw = dict(
    optimizer=dict(type="adamw", lr=3e-3, weight_decay=0.05, decay_norms_and_biases=False),
    schedule=dict(by_step=True),
    augment=dict(crop_area=(0.2, 1.0)),
)
slower = dict(adamw, optimizer=dict(adamw["optimizer"], lr=1e-3))
tuning = dict(optimizer="adamw", lr=1e-3, weight_decay=0.05, layer_decay=0.75)
vit = dict(
    adamw,
    backbone=dict(type="small_vit", patch=8, width=128, depth=3, heads=2, pool="avg"),
    optimizer=dict(adamw["optimizer"], lr=2e-3),
    augment=dict(crop_area=(0.5, 1.0), jitter=0, grey=0),
    evaluation=dict(finetune=tuning, transfer=dict(tuning, backbone_lr=1e-3)),
)
method_presets.update(
    byol=dict(adamw, arguments=dict(dim=128, hidden=512, momentum=0.9)),
    vicreg=dict(adamw, arguments=dict(dim=512)),
    barlow_twins=dict(adamw, arguments=dict(dim=512, redundancy=0.02)),
    swav=dict(adamw, arguments=dict(hidden=512, prototypes=128, queue_size=0)),
    dino=dict(
        slower,
        arguments=dict(
            dim=128,
            hidden=512,
            head_norm=True,
            prototypes=512,
            momentum=0.98,
            teacher_temperature=(0.03, 0.03),
        ),
    ),
    mae=dict(vit, arguments=dict(decoder_width=64, decoder_depth=1, decoder_heads=2)),
    # A ViT learns next to nothing in so few steps, so MSN keeps the ResNet and drops no patches.
    msn=dict(slower, arguments=dict(dim=128, hidden=512, prototypes=128, momentum=0.98, drop=0)),
)
del adamw, slower, tuning, vit
plugin_presets = dict(
    s2la=dict(schedule=dict(knee=0.5, knee_factor=0.6)),
    colt=dict(arguments=dict(budget=3000, start=0.3, interval=0.2)),
)
