# SDCLR's recipe for ImageNet-100-LT.
_base_ = "imagenet_lt.py"
data = dict(type="imagenet100_lt")
schedule = dict(by_step=True)

# As in the commands of its README. BCL-D keeps the projector of BCL's code.
method_presets = dict(
    sdclr=dict(arguments=dict(pruned=0.3, temperature=0.3, projector_layers=3)),
    bcl_d=dict(arguments=dict(projector_layers=2)),
)
