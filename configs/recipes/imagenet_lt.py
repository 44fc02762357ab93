# The S²LA paper's ImageNet-LT recipe. Times are fractions of the run.
epochs = 500
batch_size = 256
data = dict(type="imagenet_lt")
backbone = dict(type="resnet50")
augment = dict(
    size=224,
    square="crop",
    crop_area=(0.08, 1.0),
    interpolation="bicubic",
    blur=0.5,
    mean=(0.485, 0.456, 0.406),
    std=(0.229, 0.224, 0.225),
)
optimizer = dict(lr=0.5, weight_decay=1e-4)
schedule = dict(warmup=0.02)
evaluation = dict(
    probe=dict(crop_area=(0.08, 1.0), pad=0),
    finetune=dict(crop_area=(0.08, 1.0), pad=0, epochs=90, lr=0.2, weight_decay=5e-4, warmup=0.055),
    transfer=dict(crop_area=(0.08, 1.0), pad=0),
)

method_presets = dict(
    sdclr=dict(arguments=dict(pruned=0.1)),
    bcl=dict(arguments=dict(operations=2, min_magnitude=0, random_magnitude=True)),
    sela=dict(arguments=dict(clusters=3000, sharpness=25, relabellings=100)),
    rwsam=dict(arguments=dict(rho=2, alpha=0.5)),
    simsiam=dict(
        arguments=dict(layers=3, constant_predictor_lr=True),
        epochs=300,
        optimizer=dict(lr=0.05),
        schedule=dict(warmup=0),
        augment=dict(crop_area=(0.2, 1.0)),
    ),
    moco=dict(
        arguments=dict(queue_size=65536, momentum=0.999),
        epochs=300,
        batch_size=128,
        optimizer=dict(lr=0.015),
        schedule=dict(warmup=0),
        augment=dict(crop_area=(0.2, 1.0)),
    ),
    supervised=dict(
        epochs=90,
        batch_size=128,
        optimizer=dict(lr=0.2, weight_decay=5e-4),
        schedule=dict(warmup=0.055),
        augment=dict(jitter=0, grey=0, blur=0),
    ),
)
# The general baselines, as lightly trains them on balanced ImageNet, and MSN as its authors do. The length
# and the batch stay this recipe's.
lars = dict(type="lars", decay_norms_and_biases=False)
adamw = dict(type="adamw", decay_norms_and_biases=False)
warm = dict(by_step=True, warmup=0.1)
views = dict(jitter_strength=(0.4, 0.4, 0.2, 0.1), blur=1.0)
second = dict(second_view=dict(blur=0.1, solarise=0.2))
tuning = dict(optimizer="adamw", lr=1e-3, weight_decay=0.05, layer_decay=0.75)
vit = dict(evaluation=dict(finetune=tuning, transfer=dict(tuning, backbone_lr=1e-3)))
method_presets.update(
    byol=dict(
        arguments=second, optimizer=dict(lars, lr=0.45, weight_decay=1e-6), schedule=warm, augment=views
    ),
    vicreg=dict(
        arguments=dict(dim=8192, variance=12.5),  # lightly averages this term over the two views
        optimizer=dict(lars, lr=0.5, weight_decay=1e-6),
        schedule=warm,
        augment=dict(views, blur=0.5, solarise=0.1),
    ),
    barlow_twins=dict(
        arguments=dict(second, dim=8192, redundancy=0.005, scale=1, bias_lr_scale=0.024),
        optimizer=dict(lars, lr=0.2, weight_decay=1.5e-6),
        schedule=warm,
        augment=views,
    ),
    swav=dict(
        arguments=dict(frozen=0.01, queue_start=0.15, local_crops=6, local_view=dict(size=96)),
        optimizer=dict(lars, lr=0.6, weight_decay=1e-6),
        schedule=dict(warm, final_lr=6e-4),
        augment=dict(crop_area=(0.14, 1.0), jitter_strength=(0.8, 0.8, 0.8, 0.2)),
    ),
    dino=dict(
        arguments=dict(
            second, prototypes=65536, frozen=0.01, local_crops=6, local_view=dict(size=96, blur=0.5)
        ),
        optimizer=dict(lr=0.03, decay_norms_and_biases=False),
        schedule=warm,
        augment=dict(views, crop_area=(0.14, 1.0)),
    ),
    mae=dict(
        vit,
        backbone=dict(type="timm", name="vit_base_patch16_224"),
        optimizer=dict(adamw, lr=1.5e-4, weight_decay=0.05, betas=(0.9, 0.95)),
        schedule=dict(warm, warmup=0.05),
        augment=dict(crop_area=(0.2, 1.0), jitter=0, grey=0, blur=0),
    ),
    msn=dict(
        vit,
        arguments=dict(local_crops=10, local_view=dict(size=96)),
        backbone=dict(type="timm", name="vit_small_patch16_224"),
        optimizer=dict(adamw, lr=1e-3, weight_decay=0.04, final_weight_decay=0.4, clip_norm=3),
        schedule=dict(warm, warmup=0.01875, first_factor=0.2),
        augment=dict(crop_area=(0.3, 1.0), interpolation="bilinear"),
    ),
)
del lars, adamw, warm, views, second, tuning, vit
plugin_presets = dict(
    colt=dict(arguments=dict(weight=0.01, start=0.2, interval=0.05)),
    s2la=dict(
        arguments=dict(tau=0.02, smoothing=100, start=0.8, ramp=0.06),
        schedule=dict(knee=0.8, knee_factor=0.2),
    ),
)
