# Your own images: ImageNet's augmentation, with a network, batch and length that suit a desktop card.
_base_ = "imagenet_lt.py"
epochs = 200
batch_size = 128
data = dict(type="folder")
backbone = dict(type="timm", name="resnet18")
augment = dict(square="squash")  # a crop would lose the ends of an elongated image
optimizer = dict(lr=0.25)
schedule = dict(warmup=0.05)

# ImageNet's clusters, prototypes, long queue and 100 extra counts a bin would swamp a few thousand images.
method_presets = dict(
    sela=dict(arguments=dict(clusters=128, sharpness=10, relabellings=None)),
    moco=dict(arguments=dict(queue_size=4096, momentum=0.99)),
    # Half of ImageNet's rates, for half its batch.
    byol=dict(optimizer=dict(lr=0.225)),
    vicreg=dict(optimizer=dict(lr=0.25)),
    barlow_twins=dict(optimizer=dict(lr=0.1)),
    swav=dict(optimizer=dict(lr=0.3)),
    dino=dict(arguments=dict(prototypes=4096), optimizer=dict(lr=0.015)),
    mae=dict(optimizer=dict(lr=7.5e-5)),
    msn=dict(optimizer=dict(lr=5e-4)),
)
plugin_presets = dict(
    s2la=dict(
        arguments=dict(tau=0.05, smoothing=0, start=0.5, ramp=0.02), schedule=dict(knee=0.5, knee_factor=0.6)
    )
)
