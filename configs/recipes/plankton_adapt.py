# DINOv2 ViT-S/14, trained further on plankton, with the views of `specimens`.
_base_ = ["cifar100_lt_adapt.py", "_specimen_views.py"]
data = dict(_delete_=True, type="plankton", probe_shots=5)
augment = _base_._views
