import pytest

from auditor.judge.policy import status_of
from auditor.model.host import Endpoint, Host
from auditor.runtimes.docker.fleet import Member
from auditor.runtimes.docker.swarm import scan
from auditor.runtimes.docker.swarm.cluster import Cluster


@pytest.mark.parametrize(("scanned", "status"), [("a", 3), ("ab", 0)])
def test_a_swarm_node_that_is_down_is_no_pass_unless_it_answers_itself(scanned, status):
    hosts = {name: Host(endpoint=Endpoint(f"ssh://{name}"), name=name, swarm_node_id=name) for name in "ab"}
    members = [Member(hosts[name]) for name in scanned]
    cluster = Cluster({}, hosts, active_nodes=frozenset("a"), down_nodes=frozenset("b"), tasks=[])

    assert status_of(scan.add_cluster(members, 0, cluster)) == status
