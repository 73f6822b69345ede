"""Settings that permit a program or a mount more memory than the limit does."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from auditor.judge.catalogue.usage import SETTING_ABOVE_LIMIT
from auditor.judge.wording import setting
from auditor.model.result import Finding
from auditor.model.usage import MemorySetting
from auditor.model.workload import Container, Style, Workload
from auditor.units.display import bytes_text, rough_bytes_text


def settings_above(
    settings: Iterable[MemorySetting], limit: int, swap: int, style: Style | None
) -> Iterator[Finding]:
    """Each message still lacks its subject."""
    for each in settings:
        if each.amount is None or each.amount + each.needs_room <= limit + swap:
            continue
        room = limit * 3 // 4
        yield SETTING_ABOVE_LIMIT(
            f"is permitted {rough_bytes_text(each.amount)} by {each.name}, but its memory limit is"
            f" {bytes_text(limit)}{f', with {rough_bytes_text(swap)} of swap' if swap else ''}."
            " It would be OOM-killed before it got there"
            f"{'' if each.certain else ', if it runs a program that heeds that setting'}.",
            f"Bring that down to {rough_bytes_text(room >> 20 << 20 or room)} or less, or raise"
            f" {setting('memory', style)} well above it.",
            resource="memory",
            severity="warning" if each.certain else "info",
        )


def declared_above(
    settings: Iterable[MemorySetting], workload: Workload, container: Container
) -> Iterator[Finding]:
    """From a file alone. Swap counts only where the file asks for it."""
    limit, total = container.resources.memory_bytes, container.resources.memory_swap_bytes or 0
    if not limit or total < 0:
        return
    origin = dict(container.origins).get("memory", workload.origin)
    name = f"{workload.name}/{container.name}" if container.name else workload.name
    for each in settings_above(settings, limit, max(total - limit, 0), container.style or workload.dialect):
        place = {
            "file": origin.file,
            "line": origin.line,
            "workload": workload.name,
            "container": container.name,
        }
        yield replace(each, message=f"{name} {each.message}", **place)
