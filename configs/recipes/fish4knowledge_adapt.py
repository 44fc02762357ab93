# DINOv2 ViT-S/14, trained further on fish. They are photographs with an upright, so they take CIFAR's views.
_base_ = "cifar100_lt_adapt.py"
data = dict(_delete_=True, type="fish4knowledge", probe_shots=5)
augment = dict(square="squash")
