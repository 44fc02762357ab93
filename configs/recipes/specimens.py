# Your own cut-out objects with no upright, such as cells, plankton and seeds.
_base_ = ["folder.py", "_specimen_views.py"]
augment = dict(_base_._views, size=112)
evaluation = dict(probe=dict(crop_area=None), finetune=dict(crop_area=None), transfer=dict(crop_area=None))

# Every method takes these views, in place of its own crops and colours.
for _preset in _base_.method_presets.values():
    _preset.pop("augment", None)
    for _argument in ("second_view", "local_crops", "local_view"):
        _preset.get("arguments", {}).pop(_argument, None)
# MSN keeps this recipe's network, and takes any weights.
_base_.method_presets["msn"].pop("backbone")
_base_.method_presets["msn"].pop("evaluation")
method_presets = dict(msn=dict(arguments=dict(any_backbone=True)))

from_weights = dict(
    method="msn",
    # These settings had the best validation score in the suite `specimens_tuning`.
    method_presets=dict(
        msn=dict(
            arguments=dict(drop=0.5),
            epochs=5,
            batch_size=64,
            augment=dict(size=140),
            adapt=dict(blocks=12, lr=1e-4),
        )
    ),
    # A pretrained model is slow, so it embeds each image once, and in bf16 where the hardware has it.
    evaluation=dict(probe=dict(flip=False), logistic=dict(precision="auto")),
)
