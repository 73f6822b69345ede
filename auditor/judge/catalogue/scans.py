"""Scans: from `scan`."""

from auditor.judge.catalogue import Rule

# fmt: off
HOST_UNREACHABLE = Rule("host-unreachable", "unchecked", "A host could not be read",
    "A host did not answer, or refused a call, so nothing on it was checked.")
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
OTHERS_NOT_SCANNED = Rule("others-not-scanned", "info", "Other containers were not scanned",
    "The files are Compose projects, so containers outside them are only counted.")
PROJECT_UNREAD = Rule("project-unread", "info", "A project's files were not read",
    "The files that a container's labels name are gone, unreadable, unsafe to read or on another machine, so"
    " it was checked against its HostConfig. `warning` where Compose gave no answer in time.")
LIMIT_FROM_SHELL = Rule("limit-from-shell", "info", "A limit depends on the deployer's shell",
    "A discovered file takes a limit from a variable that the deployer's shell may have set, so it was"
    " checked against HostConfig.")
SERVICE_NOT_UP = Rule("service-not-up", "info", "A service is not up",
    "A service of a discovered project has no running container. It may never have been started. Or a Nomad"
    " batch or lifecycle task, or a Kubernetes workload such as a CronJob, is not running now.")
NOMAD_NOT_ASKED = Rule("nomad-not-asked", "info", "Nomad was not asked",
    "A scan without `--nomad` met Nomad's containers, and checked them against their HostConfig.")
CLUSTER_UNREAD = Rule("cluster-unread", "unchecked", "Part of a cluster was not listed",
    "One kind of object could not be listed to its end. `warning` for nodes, which no verdict needs. Or a"
    " Nomad token may read only some namespaces.")
REPLICAS_IN_TRANSIT = Rule("replicas-in-transit", "info", "Replicas are coming or going",
    "Containers were starting, ending or being resized, or a rollout is replacing them. `unchecked` where"
    " that leaves a declared container with no replica to compare with its file.")
SWARM_NODE_DOWN = Rule("swarm-node-down", "unchecked", "A Swarm node is down",
    "The manager lists a node as down, so whatever still runs on it was not checked.")
