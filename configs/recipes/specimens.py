# Your own cut-out objects with no upright, such as cells, plankton and seeds.
_base_ = ["folder.py", "_specimen_views.py"]
augment = dict(_base_._views, size=112)
evaluation = dict(probe=dict(crop_area=None), finetune=dict(crop_area=None), transfer=dict(crop_area=None))

# Every method takes these views, in place of its own crops and colours.
for _preset in _base_.method_presets.values():
    _preset.pop("augment", None)
    for _argument in ("second_view", "local_crops", "local_view"):
        _preset.get("arguments", {}).pop(_argument, None)
