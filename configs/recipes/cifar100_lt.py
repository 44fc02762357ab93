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
    bcl=dict(augment=dict(interpolation="bicubic")),
    simsiam=dict(
        epochs=1600, optimizer=dict(lr=0.06), schedule=dict(warmup=0), augment=dict(crop_area=(0.2, 1.0))
    ),
    moco=dict(optimizer=dict(lr=0.06), schedule=dict(warmup=0), augment=dict(crop_area=(0.2, 1.0))),
    supervised=dict(
        epochs=200,
        batch_size=128,
        optimizer=dict(lr=0.1, weight_decay=2e-4),
        schedule=dict(warmup=0.025),
        augment=dict(crop_area=None, translate=0.125, jitter=0, grey=0),
    ),
)
plugin_presets = dict(s2la=dict(schedule=dict(knee=0.5, knee_factor=0.6)))
