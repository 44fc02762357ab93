# Settings for the `cifar100_lt_adapt` recipe, compared on 3,000 validation images that no run trains on.
config = "simclr_cifar100_lt_adapt"
options = {
    "data.probe_shots": 40,
    "data.validation": 0.75,
    "data.train_on_validation": False,
    "evaluation.logistic.precision": "bf16",
}
parts = [
    dict(),
    dict(options={"adapt.blocks": 4}, grid={"adapt.lr": [5e-5, 1.5e-4]}),
    # The arguments that a gentle start gives DINO, against those for a long run from random weights.
    dict(methods=["dino"], grid={"method.teacher_temperature": [(0.02, 0.02), (0.04, 0.04)]}),
    dict(
        methods=["dino"],
        options={
            "method.momentum": 0.996,
            "method.centre_momentum": 0.9,
            "method.head_norm": False,
            "method.teacher_temperature": (0.04, 0.04),
        },
    ),
    dict(methods=["msn"]),
]
select = True
