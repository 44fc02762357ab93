# How far 300 and 1,000 labels go on the real long tails. The features are those of frozen-v1's DINOv2.
config = ["simclr_plankton_adapt", "simclr_fish4knowledge_adapt", "simclr_blood_cells_adapt"]
methods = ["frozen"]
protocols = ["label_budget"]
options = {
    "augment.size": 224,
    "evaluation.label_budget.counts": [300, 1000],
    "evaluation.label_budget.seeds": 3,
    "evaluation.label_budget.precision": "auto",
}
