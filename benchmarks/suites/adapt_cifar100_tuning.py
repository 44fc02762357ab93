# Settings for the `cifar100_lt_adapt` recipe, compared on 3,000 validation images that no run trains on.
config = "simclr_cifar100_lt_adapt"
options = {
    "data.probe_shots": 40,
    "data.validation": 0.75,
    "data.train_on_validation": False,
    "evaluation.logistic.precision": "bf16",
}
parts = [dict(), dict(options={"adapt.blocks": 4}, grid={"adapt.lr": [5e-5, 1.5e-4]})]
select = True
