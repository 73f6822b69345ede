"""The fast planner against a plain one that looks at every node for every replica."""

from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from auditor.capacity.placement import place
from auditor.model.placement import Node, Occupant
from auditor.model.resources import Limits, Requests
from auditor.model.workload import Constraint, Origin, PlacementRules, Port, Workload

NAMES = ("a", "b", "c", "d")
amounts = st.builds(Requests, st.sampled_from([None, 1, 2, 3]), st.sampled_from([None, 1, 2, 3]))
protocols = st.sampled_from(["tcp", "udp"])
fixed_ports = st.builds(Port, protocols, st.just(80), st.sampled_from([8088, 30000, 30001]))
any_ports = fixed_ports | st.builds(Port, protocols, st.just(80), st.just(0))
constraints = st.builds(
    Constraint, st.just("role"), st.sampled_from(["in", "not-in"]), st.sampled_from([("web",), ("db",)])
)


def few(strategy, most):
    return st.lists(strategy, max_size=most).map(tuple)


@st.composite
def clusters(draw):
    ids = draw(st.permutations("12345"))[: draw(st.integers(1, 5))]
    return [
        Node(
            name=f"w{number}",
            id=node_id,
            nano_cpus=draw(st.sampled_from([2, 6, 20])),
            memory_bytes=draw(st.sampled_from([2, 6, 7, 20])),
            status=draw(st.sampled_from(["ready", "ready", "ready", "draining"])),
            labels=draw(st.sampled_from([{}, {"role": "web"}, {"role": "db"}])),
            taken_ports=draw(few(fixed_ports, 1)),
            occupants=draw(
                few(st.builds(Occupant, st.sampled_from(NAMES), amounts, ports=few(fixed_ports, 1)), 2)
            ),
        )
        for number, node_id in enumerate(ids)
    ]


@st.composite
def workload_lists(draw):
    return [
        Workload(
            name=name,
            dialect="orch",
            origin=Origin("test.yaml"),
            replicas=draw(st.integers(0, 7)),
            requests=draw(amounts),
            limits=Limits(),
            containers=(),
            ports=draw(few(any_ports, 2)),
            placement=PlacementRules(
                draw(few(constraints, 1)), max_per_node=draw(st.sampled_from([None, None, 2]))
            ),
        )
        for name in NAMES[: draw(st.integers(1, 4))]
    ]


def free(node, tasks, amount):
    return getattr(node, amount) - sum(getattr(task.requests, amount) or 0 for task in tasks)


def own(workload, tasks):
    return sum(task.workload == workload.name for task in tasks)


def try_node(workload, node, tasks):
    """The ports that a replica would get there, and whether every rule holds."""
    fine = node.status == "ready"
    for rule in workload.placement.constraints:
        fine &= (node.labels.get(rule.key) == rule.values[0]) == (rule.operator == "in")
    fine &= own(workload, tasks) < (workload.placement.max_per_node or 99)
    for amount in ("nano_cpus", "memory_bytes"):
        wanted = getattr(workload.requests, amount)
        fine &= wanted is None or wanted <= free(node, tasks, amount)
    held = [*node.taken_ports, *(port for task in tasks for port in task.ports)]
    ports = []
    for port in workload.ports:
        taken = {other.public for other in held + ports if other.protocol == port.protocol}
        fine &= port.public not in taken
        number = port.public or next(n for n in range(30000, 32768) if n not in taken)
        ports.append(Port(port.protocol, port.container, number))
    return tuple(ports), fine


def reference(workloads, nodes, strategy):
    tasks = {node.name: list(node.occupants) for node in nodes}
    ready = sorted((node for node in nodes if node.status == "ready"), key=lambda node: node.id)
    for workload in workloads:
        for replica in range(workload.replicas):
            if strategy == "planner":
                scored = [
                    (-free(node, here, "memory_bytes"), own(workload, here), len(here), node.id, node)
                    for node in nodes
                    if try_node(workload, node, here := tasks[node.name])[1]
                ]
                node = min(scored)[-1] if scored else None
            else:
                node = ready[replica % len(ready)] if ready else None
            if node is None:
                yield workload.name, replica + 1, None, (), True
                continue
            ports, fine = try_node(workload, node, tasks[node.name])
            tasks[node.name].append(Occupant(workload.name, workload.requests, ports=ports))
            yield workload.name, replica + 1, node.name, ports, fine


@settings(max_examples=400)
@given(workload_lists(), clusters(), st.sampled_from(["planner", "round-robin"]))
def test_agrees_with_the_plain_planner(workloads, nodes, strategy):
    placed = place(workloads, nodes, strategy)

    expected = list(reference(workloads, nodes, strategy))
    assert [
        (each.workload, each.replica, each.placement.node, each.placement.ports, not each.faults)
        for each in placed.assignments
    ] == expected
    wrong = {name for name, _, node, _, fine in expected if node is None or not fine}
    assert {finding.workload for finding in placed.findings if finding.severity == "error"} == wrong


@given(workload_lists(), clusters())
def test_every_node_gives_a_reason_and_the_books_balance(workloads, nodes):
    placed = place(workloads, nodes, "planner")

    unplaced = Counter(each.workload for each in placed.assignments if each.placement.node is None)
    assert {shortfall.workload: shortfall.replicas for shortfall in placed.shortfalls} == unplaced
    for shortfall in placed.shortfalls:
        refusing = sorted(name for refusal in shortfall.refusals for name in refusal.nodes)
        assert refusing == [node.name for node in nodes]
        assert sum(refusal.count for refusal in shortfall.refusals) == len(nodes)
    requests = {workload.name: workload.requests.memory_bytes or 0 for workload in workloads}
    for node, use in zip(nodes, placed.nodes, strict=True):
        booked = sum(occupant.requests.memory_bytes or 0 for occupant in node.occupants)
        for each in placed.assignments:
            if each.placement.node == node.name:
                assert each.placement.reserved.memory_bytes == booked
                booked += requests[each.workload]
        assert (use.memory_bytes.requests, use.memory_bytes.headroom) == (booked, node.memory_bytes - booked)
