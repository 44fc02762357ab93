"""A benchmark suite for self-supervised learning on long-tailed images."""
