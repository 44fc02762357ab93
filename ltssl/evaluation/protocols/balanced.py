"""The class-balanced linear probe alone."""

from typing import Any

from ltssl.evaluation.protocol import Protocol, Sections
from ltssl.evaluation.protocols.probe import Probe
from ltssl.evaluation.subject import Subject
from ltssl.ops import rank
from ltssl.registry import EVALUATORS


@EVALUATORS.register_module("balanced")
class Balanced(Protocol):
    """The linear probe, with the same weight for every class."""

    metrics = {"linear_balanced": Probe.metrics["linear_balanced"]}
    sections = ("probe", "knn")

    def __call__(self, subject: Subject) -> dict[str, Any]:
        probe = Probe(**subject.settings["probe"])
        bank, queries = probe.features(subject)
        if rank() > 0:
            return {}
        head = probe.fit(subject, bank, balanced=True)
        return {"linear_balanced": subject.score(head, queries, adjustment=1)}

    def describe(self, subject: Subject, sections: Sections) -> Sections:
        return {"probe": sections["probe"]}
