"""Ask an engine, and the machine under it, what they can enforce."""

from contextlib import closing

from auditor import runtimes
from auditor.judge.policy import judged
from auditor.model.diagnosis import Diagnosis
from auditor.model.record import Policy
from auditor.runtimes.interface import ScanQuery


def doctor(runtime: str, query: ScanQuery, policy: Policy) -> Diagnosis:
    with closing(runtimes.open_runtime(runtime, query)) as opened:
        diagnosis = opened.diagnose()
    return judged(diagnosis, policy)
