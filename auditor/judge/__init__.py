"""Observations to verdicts, and verdicts to findings. Pure, so that a record can be judged again."""
