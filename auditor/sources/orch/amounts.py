"""CPU and memory as orch ends up with them, and the slips that it lets through."""

from decimal import Decimal

from auditor.judge.catalogue.declarations import CPU_READ_AS_CORES, CPU_REPLACED_BY_DEFAULT, CPU_TRUNCATED
from auditor.sources.orch.fields import Field, Notes
from auditor.units import orch
from auditor.units.errors import quoted

# More whole cores than this were most likely meant as millicores.
_MANY_CORES = 64


def millicores_of_text(field: Field, notes: Notes) -> int:
    millicores = notes.parse(field, orch.parse_cpu)
    text = orch.trim(field.value)
    if not text or text.endswith("m") or "x" in text.lower() or notes.is_refused(field.path):
        return millicores
    meant = Decimal(text) * 1000
    if millicores == 0:
        notes.find(
            CPU_REPLACED_BY_DEFAULT,
            field.path,
            f"orch cuts {quoted(text)} cores to 0 and uses its default of {orch.DEFAULT_MILLICORES}m.",
            "Write whole millicores, 10m or more.",
        )
    elif millicores != meant:
        notes.find(
            CPU_TRUNCATED,
            field.path,
            f"orch reads {quoted(text)} cores as {millicores}m.",
            f"Write {round(meant)}m.",
        )
    elif millicores > _MANY_CORES * 1000 and text.isdigit():
        notes.find(
            CPU_READ_AS_CORES,
            field.path,
            f"orch reads {quoted(text)} as {millicores // 1000} whole cores.",
            f"Write {millicores // 1000}m for millicores, or {millicores}m if cores are meant.",
        )
    return millicores
