"""Ask an engine, and the machine under it, what they can enforce."""

from contextlib import closing

from msgspec.structs import replace

from auditor import runtimes
from auditor.judge.policy import status_of
from auditor.model.diagnosis import Diagnosis
from auditor.runtimes.interface import ScanQuery


def doctor(runtime: str, query: ScanQuery, *, fail_on_warning: bool) -> Diagnosis:
    with closing(runtimes.open_runtime(runtime, query)) as opened:
        diagnosis = opened.diagnose()
    return replace(diagnosis, exit_status=status_of(diagnosis.findings, fail_on_warning=fail_on_warning))
