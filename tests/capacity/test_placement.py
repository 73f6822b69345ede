import pytest

from auditor.capacity.placement import MAX_REPLICAS, place, place_on_host, round_robin_warnings
from auditor.model.host import Endpoint, Host
from auditor.model.placement import Node, Occupant, Taint
from auditor.model.resources import Limits, Requests
from auditor.model.result import InputError
from auditor.model.workload import Constraint, Origin, PlacementRules, Port, Toleration, Workload

CORE, GI = 10**9, 1 << 30
FIXED, DYNAMIC = Port("tcp", 80, 8088), Port("tcp", 80, 0)
INGRESS = Port("tcp", 80, 8088, ingress=True)


def node(name="w1", **fields):
    return Node(**{"name": name, "id": name, "nano_cpus": 2 * CORE, "memory_bytes": 4 * GI} | fields)


def workload(name="api", replicas=1, *ports, dialect="orch", cpu=None, memory=None, limits=None, **rules):
    return Workload(
        name=name,
        dialect=dialect,
        origin=Origin("api.yaml", 1),
        replicas=replicas,
        requests=Requests(cpu, memory),
        limits=limits or Limits(cpu, memory),
        containers=(),
        ports=ports,
        placement=PlacementRules(**rules),
    )


def nodes_of(placed):
    return [assignment.placement.node for assignment in placed.assignments]


def numbers_of(placed):
    return [port.public for assignment in placed.assignments for port in assignment.placement.ports]


def codes_of(placed):
    return [finding.code for finding in placed.findings]


def test_each_node_gives_its_own_reason():
    web = {"role": "web"}
    nodes = [
        node("a", status="draining"),
        node("b"),
        node("c", labels=web, nano_cpus=CORE - 1),
        node("d", labels=web, memory_bytes=GI - 1),
        node("e", labels=web, taken_ports=(FIXED,)),
        node("f", labels=web, taints=(Taint("gpu", "yes"),)),
        node("g", labels=web, max_replicas=1, occupants=(Occupant("other"),)),
    ]
    api = workload("api", 1, FIXED, cpu=CORE, memory=GI, constraints=(Constraint("role", "in", ("web",)),))

    assert place([api], nodes, "planner").assignments[0].placement.reason.split("; ") == [
        "a: not ready (draining)",
        "b: does not match role=web",
        "c: not enough CPU for a request of 1 CPU",
        "d: not enough memory for a request of 1Gi",
        "e: host port TCP 8088 is taken",
        "f: has the taint gpu=yes:NoSchedule",
        "g: has no pod slot left",
    ]


def test_limits_play_no_part_but_show_as_overcommit():
    placed = place([workload("api", 2, cpu=CORE, limits=Limits(3 * CORE))], [node()], "planner")

    assert nodes_of(placed) == ["w1", "w1"]
    use = placed.nodes[0]
    assert (use.nano_cpus.headroom, use.nano_cpus.overcommit, use.memory_bytes.unlimited) == (0, 3, 2)


def test_findings_do_not_grow_with_the_plan():
    placed = place([workload("api", 5000, FIXED)], [node(f"w{n}") for n in range(300)], "round-robin")

    assert sum(bool(assignment.faults) for assignment in placed.assignments) == 4700
    assert codes_of(placed) == ["round-robin-port-clash"]
    assert len(placed.findings[0].message) < 300


def test_a_full_dynamic_range_stops_the_planner_and_leaves_round_robin_unpublished():
    nearly_full = node(taken_ports=tuple(Port("tcp", n, n) for n in range(30000, 32767)))
    api = workload("api", 2, DYNAMIC)

    planned, assigned = (place([api], [nearly_full], strategy) for strategy in ("planner", "round-robin"))

    assert (nodes_of(planned), numbers_of(planned)) == (["w1", None], [32767])
    assert (numbers_of(assigned), codes_of(assigned)) == ([32767, 0], ["round-robin-port-clash"])


def test_any_port_of_a_range_will_do():
    placed = place([workload("api", 3, Port("tcp", 80, 8088, public_last=8089))], [node()], "planner")

    assert (nodes_of(placed), numbers_of(placed)) == (["w1", "w1", None], [8088, 8089])


@pytest.mark.parametrize(
    ("first", "second", "clash"),
    [
        ("127.0.0.1", "127.0.0.2", False),
        ("127.0.0.1", "127.0.0.1", True),
        (None, "127.0.0.1", True),
        ("0.0.0.0", "127.0.0.1", True),
        ("0.0.0.0", "::", False),
        ("::", "::1", True),
    ],
)
def test_ports_clash_only_on_a_shared_address(first, second, clash):
    pair = [workload(str(n), 1, Port("tcp", 80, 8088, host_ip=ip)) for n, ip in enumerate((first, second))]

    for order in (pair, pair[::-1]):
        assert (None in nodes_of(place(order, [node()], "planner"))) == clash


def test_an_ingress_port_is_shared_by_replicas_and_not_by_services():
    placed = place([workload("a", 3, INGRESS), workload("b", 1, INGRESS)], [node(), node("w2")], "planner")

    assert nodes_of(placed) == ["w1", "w2", "w1", None]
    assert placed.assignments[-1].placement.reason == "w1, w2: ingress port TCP 8088 is taken"


def test_an_ingress_port_and_a_host_port_clash_on_any_node():
    pair = [workload("a", 1, INGRESS), workload("b", 1, FIXED)]

    for order in (pair, pair[::-1]):
        assert nodes_of(place(order, [node(), node("w2")], "planner")) == ["w1", None]


def test_a_dynamic_ingress_port_is_one_number_for_all_replicas():
    anywhere = Port("tcp", 80, 0, ingress=True)

    placed = place([workload("a", 2, anywhere), workload("b", 1, anywhere)], [node()], "planner")

    assert numbers_of(placed) == [30000, 30000, 30001]


@pytest.mark.parametrize(
    ("dialect", "constraint", "holds"),
    [
        ("orch", Constraint("disk", "in", ("ssd",)), False),
        ("compose", Constraint("disk", "in", ("ssd",)), True),
        ("compose", Constraint("DISK", "in", ("SSD",)), False),
        ("compose", Constraint("disk", "not-in", ("ssd",)), False),
        ("compose", Constraint("zone", "not-in", ("a",)), True),
        ("compose", Constraint("node.hostname", "in", ("W1",)), True),
        ("kubernetes", Constraint("node.hostname", "in", ("w1", "w2")), True),
        ("kubernetes", Constraint("zone", "in", ("",)), False),
        ("kubernetes", Constraint("disk", "exists"), True),
        ("kubernetes", Constraint("disk", "absent"), False),
        ("kubernetes", Constraint("cores", "greater", ("9",)), True),
        ("kubernetes", Constraint("cores", "less", ("10",)), False),
        ("kubernetes", Constraint("disk", "less", ("10",)), False),
    ],
)
def test_constraints_compare_as_their_dialect_does(dialect, constraint, holds):
    nodes = [node(labels={"disk": "SSD", "cores": "10"})]

    placed = place([workload(dialect=dialect, constraints=(constraint,))], nodes, "planner")

    assert nodes_of(placed) == ["w1" if holds else None]


def test_one_affinity_term_is_enough():
    terms = ((Constraint("zone", "absent"),), (Constraint("zone", "in", ("b",)),))
    nodes = [node(labels={"zone": "a"}), node("w2", labels={"zone": "b"})]

    assert nodes_of(place([workload("api", 2, any_of=terms)], nodes, "planner")) == ["w2", "w2"]


@pytest.mark.parametrize(
    ("effect", "rules", "fits"),
    [
        ("NoSchedule", {}, False),
        ("PreferNoSchedule", {}, True),
        ("NoSchedule", {"tolerations": (Toleration(),)}, True),
        ("NoSchedule", {"tolerations": (Toleration("gpu", "yes"),)}, True),
        ("NoSchedule", {"tolerations": (Toleration("gpu", "no"),)}, False),
        ("NoExecute", {"tolerations": (Toleration("gpu", None, "NoSchedule"),)}, False),
        ("NoSchedule", {"node_name": "w1"}, True),
        ("NoExecute", {"node_name": "w1"}, False),
        ("PreferNoSchedule", {"node_name": "w2"}, False),
    ],
)
def test_taints(effect, rules, fits):
    placed = place([workload(**rules)], [node(taints=(Taint("gpu", "yes", effect),))], "planner")

    assert nodes_of(placed) == ["w1" if fits else None]


def test_a_daemon_wants_each_node_that_qualifies_even_if_full():
    nodes = [
        node("free"),
        node("down", status="NotReady"),
        node("full", nano_cpus=1),
        node("tainted", taints=(Taint("gpu"),)),
    ]

    placed = place([workload(dialect="kubernetes", cpu=CORE, every_node=True)], nodes, "planner")

    assert nodes_of(placed) == ["free", None]
    assert placed.assignments[1].placement.reason == "full: not enough CPU for a request of 1 CPU"


def test_caveats_are_named():
    api = workload(every_node=True, node_name="gone", not_modelled=("podAffinity",))

    placed = place([api], [node(occupants=(Occupant("api"),))], "planner")

    assert codes_of(placed) == ["rule-not-modelled", "no-node-qualifies", "already-running"]
    assert "podAffinity" in placed.findings[0].message


def test_only_orch_workloads_are_warned_of_round_robin():
    rule = (Constraint("role", "in", ("web",)),)
    workloads = [workload("a", 1, cpu=3 * CORE, constraints=rule), workload("b", 2, FIXED, dialect="compose")]

    assert [(each.code, each.severity) for each in round_robin_warnings(workloads, [node()])] == [
        ("round-robin-ignores-labels", "warning"),
        ("round-robin-overbooks", "warning"),
    ]


def test_a_host_is_assumed_to_have_labels_but_not_room():
    host = Host(endpoint=Endpoint("unix:///none"), name="lab", cpus=2, memory_bytes=GI)
    labelled = workload("a", 1, cpu=CORE, constraints=(Constraint("role", "in", ("web",)),))

    placed = place_on_host([labelled, workload("b", 2, cpu=CORE)], host, "planner")

    assert nodes_of(placed) == ["lab", "lab", None]
    assert [assignment.placement.assumed for assignment in placed.assignments] == [True, False, False]


def test_too_many_replicas_are_refused():
    with pytest.raises(InputError, match="past its limit"):
        place([workload("api", MAX_REPLICAS + 1)], [node()], "planner")
