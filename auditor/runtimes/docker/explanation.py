"""Give each scanned container its user's style, and its causes. A healthy host pays for neither."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from auditor.model.instance import Instance
from auditor.runtimes.docker.differences import checks_now, differences
from auditor.runtimes.docker.fleet import Member
from auditor.runtimes.docker.styles import style_of

if TYPE_CHECKING:
    from auditor.sources.compose.untrusted import FoundProject


def explain(
    instances: Sequence[Instance],
    members: Sequence[Member],
    found: "Mapping[str | None, FoundProject]",
    timeout: float,
) -> list[Instance]:
    explained, differing = [], {}
    for index, each in enumerate(instances):
        host = members[each.engine].host
        checks = checks_now(each, host)
        explained.append(replace(each.seen(style=style_of(each, host)), checks=checks))
        if lost := differences(each, host, checks):
            differing[index] = explained[index], lost
    if differing:
        from auditor.runtimes.docker.causes import Causes

        causes = Causes(list(differing.values()), members, found, timeout)
        for index, (each, lost) in differing.items():
            explained[index] = each.seen(causes=(*each.observation.causes, *causes.of(each, lost)))
    return explained
