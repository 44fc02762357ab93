# Plankton from random weights on a CPU: the small ResNet, with the views of `specimens`.
_base_ = ["cifar100_lt_cpu.py", "_specimen_views.py"]
data = dict(_delete_=True, type="plankton", probe_shots=5)
augment = dict(_base_._views, size=48)
evaluation = dict(logistic=dict(labels="train"), knn=dict(k=10), finetune=dict(pad=0))

# Every method takes these views, in place of its own.
for _preset in _base_.method_presets.values():
    _preset.pop("augment", None)
