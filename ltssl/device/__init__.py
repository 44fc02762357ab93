"""Where and how the work runs: device, precision, compilation, CUDA graphs, CPU tuning and ranks."""

from ltssl.device.graph import Replay
from ltssl.device.launch import joined, on_first_rank
from ltssl.device.placement import Placement, place

__all__ = ["Placement", "Replay", "joined", "on_first_rank", "place"]
