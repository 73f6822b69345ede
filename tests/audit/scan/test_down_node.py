import pytest

from auditor.audit.scan import swarm
from auditor.audit.scan.fleet import Fleet
from auditor.audit.scan.matching import Matcher
from auditor.audit.scan.selection import Selection
from auditor.audit.scan.survey import Brief, Survey
from auditor.engine.cluster import Cluster
from auditor.model.host import Endpoint, Host
from auditor.model.result import status_of


@pytest.mark.parametrize(("scanned", "status"), [("a", 3), ("ab", 0)])
def test_a_swarm_node_that_is_down_is_no_pass_unless_it_answers_itself(scanned, status):
    hosts = {name: Host(endpoint=Endpoint(f"ssh://{name}"), name=name, swarm_node_id=name) for name in "ab"}
    fleet = Fleet([Survey(hosts[name]) for name in scanned])
    cluster = Cluster({}, hosts, active_nodes=frozenset("a"), down_nodes=frozenset("b"), tasks=[])

    swarm._add_cluster(fleet, 0, cluster, Brief(Matcher((), ()), Selection()))

    assert status_of(fleet.findings) == status
