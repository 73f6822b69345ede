"""Placement: from `plan` and `run`."""

from auditor.judge.catalogue import Rule

# fmt: off
REPLICA_UNPLACED = Rule("replica-unplaced", "error", "A replica has no node",
    "No node will take some of a workload's replicas. The message gives each node's reason.")
ROUND_ROBIN_IGNORES_LABELS = Rule("round-robin-ignores-labels", "error",
    "Round-robin breaks a placement rule",
    "orch's immediate path puts a replica on a node that its placement rules exclude. `warning` beside the"
    " planner.")
ROUND_ROBIN_OVERBOOKS = Rule("round-robin-overbooks", "error", "Round-robin overbooks a node",
    "orch's immediate path puts a replica on a node with no room for it. `warning` beside the planner.")
ROUND_ROBIN_PORT_CLASH = Rule("round-robin-port-clash", "error", "Round-robin finds no free port",
    "orch's immediate path gives a replica a fixed port that is taken, or finds no dynamic one. `warning`"
    " beside the planner, and in `run`.")
RULE_NOT_MODELLED = Rule("rule-not-modelled", "warning", "A placement rule is left out",
    "The plan leaves out the placement rules named, such as pod affinity.")
NO_NODE_QUALIFIES = Rule("no-node-qualifies", "warning", "No node qualifies",
    "A global service or DaemonSet matches no ready node.")
ALREADY_RUNNING = Rule("already-running", "info", "A workload already runs",
    "The plan adds a workload's replicas to those of the same name that already run.")
RUNNING_REQUESTS_UNKNOWN = Rule("running-requests-unknown", "unchecked", "A running task's size is unknown",
    "An orch task's service was not given, so its CPU and memory are not counted.")
RUNNING_ON_UNKNOWN_NODE = Rule("running-on-unknown-node", "warning", "A task is on an unknown node",
    "A task or pod is on a node that no file lists, so it is not counted.")
MEMORY_OVERCOMMITTED = Rule("memory-overcommitted", "warning", "A node's memory is overcommitted",
    "The memory limits on a node that the plan uses add up to more than it has.")
AUTOSCALER_MAX_UNPLACED = Rule("autoscaler-max-unplaced", "warning", "An autoscaler's maximum has no nodes",
    "The nodes have no room for all the replicas that an autoscaler may ask for.")
