"""Placement."""

from auditor.judge.catalogue import Rule

REPLICA_UNPLACED = Rule(
    "replica-unplaced",
    "error",
    "",
    "No node will take some of a workload's replicas. The message gives each node's reason.",
)
ROUND_ROBIN_IGNORES_LABELS = Rule(
    "round-robin-ignores-labels",
    "error",
    "",
    "orch's immediate path puts a replica on a node that its placement rules exclude.",
)
ROUND_ROBIN_OVERBOOKS = Rule(
    "round-robin-overbooks", "error", "", "That path puts a replica on a node with no room for its requests."
)
ROUND_ROBIN_PORT_CLASH = Rule(
    "round-robin-port-clash",
    "error",
    "",
    "That path gives a replica a fixed port that is taken, or finds no dynamic one.",
)
RULE_NOT_MODELLED = Rule(
    "rule-not-modelled", "warning", "", "The plan leaves out the placement rules named, such as pod affinity."
)
NO_NODE_QUALIFIES = Rule(
    "no-node-qualifies", "warning", "", "A global service or DaemonSet matches no ready node."
)
ALREADY_RUNNING = Rule(
    "already-running",
    "info",
    "",
    "The plan adds a workload's replicas to those of the same name that already run.",
)
RUNNING_REQUESTS_UNKNOWN = Rule(
    "running-requests-unknown",
    "unchecked",
    "",
    "An orch task's service was not given, so its CPU and memory are not counted.",
)
RUNNING_ON_UNKNOWN_NODE = Rule(
    "running-on-unknown-node",
    "warning",
    "",
    "A task or pod is on a node that no file lists, so it is not counted.",
)
MEMORY_OVERCOMMITTED = Rule("memory-overcommitted", "warning", "", "")
