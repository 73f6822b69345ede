"""Quota: from `quota`."""

from auditor.judge.catalogue import Rule

# fmt: off
QUOTA_EXCEEDED = Rule("quota-exceeded", "error", "A quota is exceeded",
    "A Kubernetes or orch quota refuses a candidate, or some of its replicas, or stalls its update.")
QUOTA_MUST_SPECIFY = Rule("quota-must-specify", "error", "A quota needs an amount",
    "A quota meters CPU or memory, and a container does not state that amount.")
QUOTA_LIMIT_RANGE = Rule("quota-limit-range", "error", "A LimitRange refuses it",
    "A pod or a claim is outside a LimitRange's bounds.")
QUOTA_INVALID_OBJECT = Rule("quota-invalid-object", "error", "The resources are invalid",
    "The API server would find the candidate's resources invalid, perhaps after a LimitRange's defaults.")
QUOTA_CLASS_MISSING = Rule("quota-class-missing", "error", "A class is missing",
    "A pod names a PriorityClass or RuntimeClass that the state does not have, or its overhead is not its"
    " class's.")
QUOTA_STATUS_UNKNOWN = Rule("quota-status-unknown", "error", "A quota has no usage yet",
    "A quota's status has limits and no usage yet, so the server refuses all that it meters.")
QUOTA_WRONG_NAMESPACE = Rule("quota-wrong-namespace", "unchecked", "The state is of another namespace",
    "The state is of other namespaces, and has nothing of the candidate's.")
QUOTA_NOT_MODELLED = Rule("quota-not-modelled", "unchecked", "The review lacks something",
    "The answer depends on a DaemonSet's nodes, the default storage class, device claims, or an"
    " autoscaler's target.")
QUOTA_ABSENT = Rule("quota-absent", "warning", "There is no quota",
    "The namespace has a LimitRange and no quota in the state, or orch's quota sets no limit.")
QUOTA_SURGE = Rule("quota-surge", "warning", "An update would not fit",
    "A workload fits, and the extra pods of its rolling update do not.")
QUOTA_USED_DIFFERS = Rule("quota-used-differs", "warning", "The usage differs",
    "The server's usage differs from the sum over the objects in the state. The server's figure decides.")
QUOTA_STATUS_STALE = Rule("quota-status-stale", "warning", "A quota's status is stale",
    "A quota's `status.hard`, which the server enforces, differs from its `spec.hard`.")
QUOTA_DEFAULTS_CONFLICT = Rule("quota-defaults-conflict", "warning", "Defaults conflict",
    "Several LimitRanges give different defaults, and the server picks either.")
QUOTA_KEY_INERT = Rule("quota-key-inert", "warning", "A quota key meters nothing",
    "A quota has a key under which nothing is metered, such as `limits.example.com/gpu`.")
QUOTA_INJECTED_CONTAINERS = Rule("quota-injected-containers", "warning", "Pods have injected containers",
    "A workload's running pods have containers that its template lacks, so its new pods may be larger than"
    " counted.")
QUOTA_NO_STATUS = Rule("quota-no-status", "info", "A quota has no status",
    "A quota has no status or usage, so its limits are compared with computed use.")
QUOTA_STATE_PARTIAL = Rule("quota-state-partial", "info", "The state is partial",
    "The state lists no objects of a kind that a quota meters, so computed use is below the server's.")
AUTOSCALER_MAX_OVER_QUOTA = Rule("autoscaler-max-over-quota", "warning",
    "An autoscaler's maximum is over quota",
    "The quota has no room for all the replicas that an autoscaler may ask for.")
QUOTA_NOTHING_CHECKED = Rule("quota-nothing-checked", "unchecked", "No quota was checked",
    "No quota and no LimitRange applies to the candidates, or none of them is in a namespace.")
