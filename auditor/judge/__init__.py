"""Observations to verdicts, and verdicts to findings. Pure, so that a record can be judged again."""

from auditor.judge.checks import checks_of
from auditor.judge.findings import findings_of

__all__ = ["checks_of", "findings_of"]
