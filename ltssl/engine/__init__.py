"""Training: building a learner, the step, the loop and its hooks. See docs/architecture.md."""
