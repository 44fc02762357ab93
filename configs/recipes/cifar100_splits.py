# SDCLR's recipe on the official splits of CIFAR-100-LT, which COLT and the temperature schedules also use.
_base_ = "cifar100_lt.py"
epochs = 2000
data = dict(published_split=1)
backbone = dict(init="kaiming")
augment = dict(interpolation="bicubic", mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225))
optimizer = dict(weight_decay=1e-4)
schedule = dict(warmup=0.005, by_step=True)

# SDCLR's own code gives it a third projector layer. BCL's code, which has BCL-D, does not.
method_presets = dict(
    sdclr=dict(arguments=dict(projector_layers=3)), bcl_d=dict(arguments=dict(projector_layers=2))
)
