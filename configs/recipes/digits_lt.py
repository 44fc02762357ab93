# scikit-learn's digits on a CPU, with no download. Its figures compare with no published ones.
epochs = 60
batch_size = 64
data = dict(type="digits_lt")
backbone = dict(type="cifar_resnet", layers=(1, 1, 1, 1), channels=(32, 32, 64, 128))
augment = dict(
    size=16,
    crop_area=None,
    flip=0,
    jitter=0,
    grey=0,
    rotate=15,
    translate=0.125,
    scale=(0.8, 1.2),
    shear=10,
    gamma=(0.5, 2.0),
    mean=(0.3, 0.3, 0.3),
    std=(0.3, 0.3, 0.3),
)
optimizer = dict(lr=0.3, weight_decay=5e-4)
schedule = dict(warmup=0.05)
evaluation = dict(
    probe=dict(pad=0, flip=False),
    knn=dict(k=5),
    finetune=dict(epochs=20, batch_size=64, pad=1, flip=False),
    transfer=dict(steps=200, pad=1, flip=False),
)
runtime = dict(cpu_fallback=True)

# Sizes that suit 486 images in ten classes. MoCo takes its CIFAR rate: at 0.3 its embedding collapses.
method_presets = dict(
    sdclr=dict(backbone=dict(init="kaiming")),
    isogclr=dict(optimizer=dict(lr=0.6)),
    sela=dict(arguments=dict(clusters=32)),
    simsiam=dict(arguments=dict(dim=256, predictor_dim=64)),
    moco=dict(arguments=dict(queue_size=256, momentum=0.9, key_batches=2), optimizer=dict(lr=0.06)),
)
# The general baselines. These presets are ours.
adamw = dict(
    optimizer=dict(type="adamw", lr=3e-3, weight_decay=0.05, decay_norms_and_biases=False),
    schedule=dict(by_step=True),
)
tuning = dict(optimizer="adamw", lr=1e-3, weight_decay=0.05, layer_decay=0.75)
vit = dict(
    adamw,
    backbone=dict(type="small_vit", size=16, patch=4, width=128, depth=2, heads=4, pool="avg"),
    augment=dict(rotate=10, translate=0.06, scale=(0.9, 1.1), shear=5),
    evaluation=dict(finetune=tuning, transfer=dict(tuning, backbone_lr=1e-3)),
)
method_presets.update(
    byol=dict(adamw, arguments=dict(dim=128, hidden=256, momentum=0.9)),
    vicreg=dict(adamw, arguments=dict(dim=256)),
    barlow_twins=dict(adamw, arguments=dict(dim=256, redundancy=0.02)),
    swav=dict(adamw, arguments=dict(hidden=256, prototypes=32, queue_size=0)),
    dino=dict(adamw, arguments=dict(dim=128, hidden=256, head_norm=True, prototypes=256, momentum=0.9)),
    mae=dict(
        vit, arguments=dict(mask=0.5, decoder_width=64, decoder_depth=1, decoder_heads=4, normalise=False)
    ),
    msn=dict(
        vit,
        arguments=dict(dim=128, hidden=256, prototypes=32, momentum=0.9),
        backbone=dict(vit["backbone"], patch=8, pool="token"),
        optimizer=dict(adamw["optimizer"], lr=1e-3),
    ),
)
del adamw, tuning, vit
plugin_presets = dict(
    s2la=dict(schedule=dict(knee=0.5, knee_factor=0.6)),
    colt=dict(arguments=dict(budget=150, start=0.2, interval=0.1)),
)
