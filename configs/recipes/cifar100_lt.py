# The S²LA paper's CIFAR-100-LT recipe. Times are fractions of the run.
epochs = 1000
batch_size = 512
data = dict(type="cifar100_lt", imbalance_ratio=100)
backbone = dict(type="cifar_resnet")
augment = dict(size=32, crop_area=(0.1, 1.0))
optimizer = dict(lr=0.5, weight_decay=5e-4)
schedule = dict(warmup=0.01)
evaluation = dict()

method_presets = dict(
    sdclr=dict(backbone=dict(init="kaiming")),
    bcl=dict(augment=dict(interpolation="bicubic")),
    simsiam=dict(
        epochs=1600, optimizer=dict(lr=0.06), schedule=dict(warmup=0), augment=dict(crop_area=(0.2, 1.0))
    ),
    moco=dict(optimizer=dict(lr=0.06), schedule=dict(warmup=0), augment=dict(crop_area=(0.2, 1.0))),
    # These two follow their authors' recipes for balanced CIFAR-100. See docs/reference/methods.md.
    hcl=dict(
        arguments=dict(class_prior=0.05),
        epochs=400,
        batch_size=256,
        optimizer=dict(type="adam", lr=1e-3, weight_decay=1e-6),
        schedule=dict(warmup=0, final_lr=1e-3),
    ),
    isogclr=dict(
        arguments=dict(hidden=(8192, 8192), dim=8192, last_norm=False),
        epochs=400,
        batch_size=128,
        backbone=dict(init="kaiming"),
        optimizer=dict(
            type="lars", lr=0.8, weight_decay=5e-4, trust_after_momentum=True, adapt_norms_and_biases=True
        ),
        schedule=dict(warmup=0.025, final_lr=8e-4),
        augment=dict(
            crop_area=(0.2, 1.0), blur=0.5, mean=(0.5071, 0.4867, 0.4408), std=(0.2675, 0.2565, 0.2761)
        ),
    ),
    supervised=dict(
        epochs=200,
        batch_size=128,
        optimizer=dict(lr=0.1, weight_decay=2e-4),
        schedule=dict(warmup=0.025),
        augment=dict(crop_area=None, translate=0.125, jitter=0, grey=0),
    ),
)
# The general baselines, as solo-learn trains them on balanced CIFAR. MSN's preset is ours.
lars = dict(type="lars", trust=0.02, trust_clip=True, decay_norms_and_biases=False)
adamw = dict(type="adamw", decay_norms_and_biases=False)
solo = dict(batch_size=256, schedule=dict(by_step=True))
views = dict(crop_area=(0.08, 1.0), interpolation="bicubic", jitter_strength=(0.4, 0.4, 0.2, 0.1))
solarised = dict(second_view=dict(solarise=0.2))
tuning = dict(optimizer="adamw", lr=1e-3, weight_decay=0.05, layer_decay=0.75)
vit = dict(
    backbone=dict(type="small_vit"),
    evaluation=dict(finetune=tuning, transfer=dict(tuning, backbone_lr=1e-3)),
)
method_presets.update(
    byol=dict(solo, arguments=solarised, optimizer=dict(lars, lr=1.0, weight_decay=1e-5), augment=views),
    vicreg=dict(
        solo,
        optimizer=dict(lars, lr=0.3, weight_decay=1e-4),
        augment=dict(views, crop_area=(0.2, 1.0), solarise=0.1),
    ),
    barlow_twins=dict(
        solo, arguments=solarised, optimizer=dict(lars, lr=0.3, weight_decay=1e-4), augment=views
    ),
    swav=dict(
        solo,
        optimizer=dict(lars, lr=0.6, weight_decay=1e-6),
        augment=dict(views, jitter_strength=(0.8, 0.8, 0.8, 0.2), blur=0.5),
    ),
    dino=dict(
        solo,
        arguments=dict(solarised, teacher_temperature=(0.07, 0.07), momentum=0.9995),
        optimizer=dict(lars, lr=0.3, weight_decay=1e-6),
        augment=views,
    ),
    mae=dict(
        solo,
        **vit,
        optimizer=dict(adamw, lr=2e-4, weight_decay=0.05, betas=(0.9, 0.95)),
        augment=dict(views, jitter=0, grey=0),
    ),
    msn=dict(
        solo,
        **vit,
        arguments=dict(local_crops=10),
        optimizer=dict(adamw, lr=1e-3, weight_decay=0.04, final_weight_decay=0.4, clip_norm=3),
        augment=dict(crop_area=(0.3, 1.0)),
    ),
)
del lars, adamw, solo, views, solarised, tuning, vit
plugin_presets = dict(s2la=dict(schedule=dict(knee=0.5, knee_factor=0.6)))
