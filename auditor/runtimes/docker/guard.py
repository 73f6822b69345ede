"""Refuse an engine on which a run might disturb somebody."""

from auditor.lab.entries import RUN_LABEL, owned_name
from auditor.lab.guard import GuardError
from auditor.runtimes.docker.client import Engine
from auditor.runtimes.docker.replies import ListedContainer


def check_unshared(engine: Engine) -> None:
    host = engine.host
    if host.endpoint.is_remote:
        reason = "is remote"
    elif host.swarm_nodes > 1 or (host.swarm_node_id and not host.swarm_manager):
        reason = "is in a Swarm of several nodes"
    elif others := [each for each in engine.containers() if not _is_a_stand_in(each)]:
        more = f" and {len(others) - 1} more" if len(others) > 1 else ""
        reason = f"runs other containers ({others[0].name}{more})"
    else:
        return
    raise GuardError(
        f"The engine at {host.endpoint.url} {reason}. "
        "Allow that with --shared-host, or use a throwaway engine with --private-engine."
    )


def _is_a_stand_in(container: ListedContainer) -> bool:
    run_id = (container.labels or {}).get(RUN_LABEL)
    return run_id is not None and owned_name(run_id) in container.name
