"""The contract as tests that users can run on their own method or plug-in. See docs/api.md."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from ltssl.checks.properties import CHECKS, Skipped, Violation
from ltssl.checks.trial import Trial
from ltssl.errors import UserError
from ltssl.logs import quiet

__all__ = ["CHECKS", "Skipped", "Trial", "Violation", "check"]


def check(
    method: str | Mapping[str, Any] = "simclr",
    plugin: str | Mapping[str, Any] = "s2la",
    *,
    custom_imports: Sequence[str] = (),
) -> list[str]:
    """Run every check on a tiny network, on the CPU. Returns a line for each, or raises with those that fail.

    Each component is a name, or a dict of `type` and arguments.
    """
    trial, lines, failed = Trial.of(method, plugin, custom_imports), [], 0
    for run in CHECKS.values():
        claim = str(run.__doc__)
        try:
            with quiet(logging.ERROR):
                run(trial)
            lines.append(f"ok       {claim}")
        except Skipped as reason:
            lines.append(f"skipped  {claim} {reason}")
        except Violation as reason:
            lines.append(f"FAILED   {claim}\n         {reason}")
            failed += 1
    if failed:
        raise UserError("\n".join([f"{failed} of {len(CHECKS)} checks failed.", *lines]))
    return lines
