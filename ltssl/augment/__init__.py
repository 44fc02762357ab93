"""Batched augmentation on the device, with separate draws for every sample and view."""

from ltssl.augment.groups import ViewGroup
from ltssl.augment.randops import RandOps
from ltssl.augment.views import Augment

__all__ = ["Augment", "RandOps", "ViewGroup"]
