"""Speed-ups and workarounds that apply only on a CPU."""
