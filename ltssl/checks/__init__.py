"""The contract as tests that users run on their own method or plug-in. See docs/guides/extending.md."""

import logging
import traceback
from collections.abc import Mapping, Sequence
from pathlib import Path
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
    backbone: str | Mapping[str, Any] | None = None,
    cfg_options: Mapping[str, Any] | None = None,
    custom_imports: Sequence[str] = (),
) -> list[str]:
    """Run every check on a tiny network, on the CPU. Returns a line for each, or raises with those that fail.

    Each component is a name, or a dict of `type` and arguments.
    """
    trial, lines, failed = Trial.of(method, plugin, custom_imports, backbone, cfg_options), [], 0
    _try_building(trial)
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


def _try_building(trial: Trial) -> None:
    """The method alone comes first, so that a plug-in's mistake is not laid on the method or the backbone."""
    try:
        trial.loop(plugins={})
    except UserError as error:
        raise UserError(f"{error}\nTo check with another network, pass --backbone NAME.") from None
    except Exception as error:  # a method may take any part of a network for granted
        raise UserError(
            f"The method cannot be built or run on the backbone {trial.config['backbone']['type']}. "
            f"{_cause(error)}\nIf it needs another network, pass --backbone NAME, such as small_vit."
        ) from error
    try:
        trial.loop()
    except UserError:
        raise
    except Exception as error:
        raise UserError(f"The plug-in {trial.plugin} cannot be built or run. {_cause(error)}") from error


def _cause(error: Exception) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{Path(frame.filename).name}, line {frame.lineno}: {type(error).__name__}: {error}"
