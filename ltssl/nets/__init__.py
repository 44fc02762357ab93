"""Backbones and heads."""

from ltssl.nets.backbones import build_backbone
from ltssl.nets.heads import mlp, projector
from ltssl.nets.teacher import Teacher
from ltssl.nets.weights import load_weights

__all__ = ["Teacher", "build_backbone", "load_weights", "mlp", "projector"]
