# Settings for the way that `specimens` starts from weights, compared on plankton's validation images.
# Their budgets differ, so choose by `ltssl leaderboard --compare --metric validation.logistic`.
config = "msn_plankton_adapt"
options = {"data.validation": "list", "data.train_on_validation": False}
_small, _full = {"batch_size": 64}, {"batch_size": 64, "augment.size": 112, "adapt.lr": 1e-4}
parts = [
    dict(grid={"adapt.lr": [3e-5, 1e-4]}),
    dict(options=_small | {"adapt.lr": 1e-4}),
    dict(options=_small | {"adapt.lr": 5e-5, "method.drop": 0.5, "epochs": 3}),
    dict(options=_full | {"method.drop": 0.5, "epochs": 3}),
    dict(options=_full | {"method.drop": 0}, grid={"epochs": [2, 5]}),
    dict(options=_full | {"method.drop": 0.5, "epochs": 5, "augment.size": 140}),
]
