# SDCLR's recipe for ImageNet-100-LT.
_base_ = "imagenet_lt.py"
data = dict(type="imagenet100_lt")
schedule = dict(by_step=True)
evaluation = dict(sgd_probe=dict(batch_size=512, crop_area=(0.08, 1.0), pad=0))

method_presets = dict(sdclr=dict(arguments=dict(pruned=0.3, temperature=0.3)))
