"""The robustness gap of Liu et al. (2022)."""

from ltssl.evaluation.protocol import DEFAULT, Protocol
from ltssl.formats import Record, gap_record
from ltssl.registry import EVALUATORS


@EVALUATORS.register_module("gap")
class Gap(Protocol):
    """The accuracy lost by pre-training on long-tailed images, against a run on as many balanced ones.

    It measures no backbone itself. It compares two records, and gives a gap for each accuracy in them.
    """

    needs = "balanced"

    @staticmethod
    def measured_by(on_target: bool) -> str:
        return "transfer" if on_target else DEFAULT

    @staticmethod
    def compare(run: Record, balanced: Record) -> Record:
        return gap_record(run, balanced)
