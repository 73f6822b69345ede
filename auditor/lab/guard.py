"""Refuse a run, before it has made anything, where it might disturb somebody."""

from auditor.lab.entries import RUN_LABEL, owned_name
from auditor.model.result import AuditorError, Problem
from auditor.runtimes.docker.client import Engine
from auditor.runtimes.docker.replies import ListedContainer


class GuardError(AuditorError):
    def __init__(self, message: str) -> None:
        super().__init__(Problem("guard", message))


def check_count(containers: int, allowed: int) -> None:
    if containers > allowed:
        raise GuardError(
            f"This run would make {containers:,} containers, and the cap is {allowed:,}. "
            f"Allow it with --max-containers {containers}."
        )


def check_unshared(engine: Engine) -> None:
    host = engine.host
    if host.endpoint.is_remote:
        reason = "is remote"
    elif host.swarm_nodes > 1 or (host.swarm_node_id and not host.swarm_manager):
        reason = "is in a Swarm of several nodes"
    elif others := [each for each in engine.containers() if not _is_a_stand_in(each)]:
        more = f" and {len(others) - 1} more" if len(others) > 1 else ""
        reason = f"runs containers that are not ours ({others[0].name}{more})"
    else:
        return
    raise GuardError(
        f"The engine at {host.endpoint.url} {reason}. "
        "Allow that with --shared-host, or use a throwaway engine with --private-engine."
    )


def _is_a_stand_in(container: ListedContainer) -> bool:
    run_id = (container.labels or {}).get(RUN_LABEL)
    return run_id is not None and owned_name(run_id) in container.name
