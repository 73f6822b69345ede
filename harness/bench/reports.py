"""The HTML page of a large record: a real scan's replicas, repeated under other names."""

from collections.abc import Iterator

from msgspec.structs import replace

import auditor
from auditor.judge.findings import findings_of
from auditor.judge.policy import judged_record
from auditor.model.record import Replica
from auditor.record import write_record
from harness.bench.inputs import fill_with_containers
from harness.bench.targets import Comparison
from harness.bench.timing import Bench

_SCANNED, _COPIES = 50, 100


def _copy(replica: Replica, number: int) -> Replica:
    return replace(
        replica,
        workload=f"{replica.workload}-{number}",
        full_name=replica.full_name and f"{replica.full_name}-{number}",
        container_name=f"{replica.container_name}-{number}",
        container_id=f"{number:04x}{(replica.container_id or '')[4:]}",
    )


def html(bench: Bench) -> Iterator[Comparison]:
    with bench.engine() as engine:
        fill_with_containers(engine, _SCANNED)
        record = auditor.scan(host=engine.url, require=["memory"], evidence=None)
    copies = tuple(_copy(each, number) for number in range(_COPIES) for each in record.replicas)
    record = replace(record, replicas=copies)
    file = bench.folder / "large.json"
    write_record(judged_record(replace(record, findings=findings_of(record)), is_whole=True), file)
    report = (bench.auditor, "report", file)
    page, table, whole = bench.time([*report, "--format=html"], report, [*report, "--all"])
    work = f"report as HTML, {len(copies):,} replicas"
    yield Comparison(work, page, "the same as a table", table, 1.5)
    yield Comparison(work, page, "the same as a table of every row", whole)
