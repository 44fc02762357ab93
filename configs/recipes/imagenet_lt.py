# The S²LA paper's ImageNet-LT recipe. Times are fractions of the run.
epochs = 500
batch_size = 256
data = dict(type="imagenet_lt")
backbone = dict(type="resnet50")
augment = dict(
    size=224,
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
plugin_presets = dict(
    s2la=dict(
        arguments=dict(tau=0.02, smoothing=100, start=0.8, ramp=0.06),
        schedule=dict(knee=0.8, knee_factor=0.2),
    )
)
