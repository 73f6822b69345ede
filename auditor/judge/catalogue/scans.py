"""Scans: from `scan`."""

from auditor.judge.catalogue import Rule

# fmt: off
HOST_UNREACHABLE = Rule("host-unreachable", "unchecked", "A host did not answer",
    "A host of a fleet did not answer, so nothing on it was checked.")
HOST_REPEATED = Rule("host-repeated", "info", "A host is named twice",
    "Two addresses lead to one engine, which counts once.")
SWARM_UNREAD = Rule("swarm-unread", "unchecked", "A Swarm was not read",
    "A manager did not list its Swarm's tasks.")
WORKLOAD_UNMATCHABLE = Rule("workload-unmatchable", "unchecked", "A workload cannot be matched",
    "The file does not say what labels the workload's containers have.")
FILTER_MATCHES_NOTHING = Rule("filter-matches-nothing", "unchecked", "A filter matches nothing",
    "A `--name` matches no container or workload.")
REPLICAS_EXTRA = Rule("replicas-extra", "warning", "There are extra replicas",
    "More replicas run than are declared.")
CONTAINER_UNMATCHED = Rule("container-unmatched", "warning", "A container is not declared",
    "No declaration covers a running container.")
CPU_THROTTLED = Rule("cpu-throttled", "warning", "A container is throttled",
    "The container is being throttled now. It is `info` where only the total since its start is known.")
OUT_OF_MEMORY = Rule("out-of-memory", "warning", "A container ran out of memory",
    "Processes in the container were OOM-killed, or it hangs at its limit.")
SWARM_NODE_DOWN = Rule("swarm-node-down", "unchecked", "A Swarm node is down",
    "The manager lists a node as down, so whatever still runs on it was not checked.")
