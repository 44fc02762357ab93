# Every run from weights takes this over its recipe, whose own `from_weights` is laid over this in turn.
epochs = 5
optimizer = dict(_delete_=True, type="adamw", lr=1e-3, weight_decay=0.05, decay_norms_and_biases=False)
schedule = dict(_delete_=True, by_step=True, final_lr=0.0)
adapt = dict()
_tuning = dict(optimizer="adamw", lr=1e-3, weight_decay=0.05, layer_decay=1.0)
evaluation = dict(finetune=_tuning, transfer=_tuning)

# These methods score their teacher, which would not leave the start of so short a run. DINO's new head also
# collapses without its norms, a centre that keeps up with the teacher, and sharper targets. Until that head
# has learnt something, its gradient only hurts the backbone.
method_presets = dict(
    dino=dict(
        arguments=dict(momentum=0.9, centre_momentum=0.5, head_norm=True, teacher_temperature=(0.02, 0.02)),
        adapt=dict(settle_steps=20),
    ),
    msn=dict(arguments=dict(momentum=0.9)),
    # SeLa's first labels are random, and learning those would ruin the starting weights.
    sela=dict(arguments=dict(always_relabel=True)),
)
