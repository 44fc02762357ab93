# DINOv2's published figure: logistic regression on all of CIFAR-100, at 224 px.
config = "simclr_cifar100_lt_adapt"
methods = ["frozen"]
ratios = [1]
options = {
    "augment.size": 224,
    "data.probe_shots": "all",
    "evaluation.logistic.labels": "probe",
    "evaluation.logistic.precision": "bf16",
}
protocols = ["logistic"]
