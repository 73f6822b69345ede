"""Scans."""

from auditor.judge.catalogue import Rule

HOST_UNREACHABLE = Rule(
    "host-unreachable", "unchecked", "", "A host of a fleet did not answer, so nothing on it was checked."
)
HOST_REPEATED = Rule("host-repeated", "info", "", "Two addresses lead to one engine, which counts once.")
SWARM_UNREAD = Rule("swarm-unread", "unchecked", "", "A manager did not list its Swarm's tasks.")
WORKLOAD_UNMATCHABLE = Rule(
    "workload-unmatchable",
    "unchecked",
    "",
    "The file does not say what labels the workload's containers have.",
)
FILTER_MATCHES_NOTHING = Rule(
    "filter-matches-nothing", "unchecked", "", "A `--name` matches no container or workload."
)
REPLICAS_EXTRA = Rule("replicas-extra", "warning", "", "More replicas run than are declared.")
CONTAINER_UNMATCHED = Rule("container-unmatched", "warning", "", "No declaration covers a running container.")
CPU_THROTTLED = Rule(
    "cpu-throttled",
    "warning",
    "",
    "The container is being throttled now. It is `info` where only the total since its start is known.",
)
OUT_OF_MEMORY = Rule(
    "out-of-memory", "warning", "", "Processes in the container were OOM-killed, or it hangs at its limit."
)
SWARM_NODE_DOWN = Rule(
    "swarm-node-down",
    "unchecked",
    "",
    "The manager lists a node as down, so whatever still runs on it was not checked.",
)
