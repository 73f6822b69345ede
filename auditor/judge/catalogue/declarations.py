"""Declarations."""

from auditor.judge.catalogue import Rule

LIMIT_ERASED = Rule(
    "limit-erased",
    "error",
    "",
    "A limit is written, and none results: Compose reads it as 0 (`mem_limit: '0.5'`), a Kubernetes limit"
    " is blank, a key replaces an earlier one or the one that `<<` brings in, or the CPU limit is so "
    "small that Docker rounds it away.",
)
LIMIT_REMOVED = Rule(
    "limit-removed",
    "warning",
    "",
    "A Compose limit is taken away by a later file (0, `!reset`, `!override`), or by a variable that "
    "resolves to 0.",
)
BELOW_DOCKER_MINIMUM = Rule(
    "below-docker-minimum",
    "warning",
    "",
    "A limit is below what Docker can start: 10m of CPU, a quota of 1,000 microseconds, or 6Mi of memory.",
)
SHARES_WITHOUT_CAP = Rule(
    "shares-without-cap",
    "warning",
    "",
    "A Compose service has `cpu_shares`, which is a weight, and no CPU limit.",
)
CPU_SETTING_IGNORED = Rule(
    "cpu-setting-ignored",
    "warning",
    "",
    "`cpu_count` or `cpu_percent` is a Compose service's only CPU setting, and caps nothing on Linux.",
)
SETTINGS_CONFLICT = Rule(
    "settings-conflict",
    "warning",
    "",
    "Compose accepts settings that Docker refuses together: `cpus` with a quota or period, "
    "`memswap_limit` below or without a memory limit, or a reservation above the limit.",
)
OVERRIDE_NOT_READ = Rule(
    "override-not-read",
    "warning",
    "",
    "A Compose file was named alone, so the override file beside it was not read, as with `-f`.",
)
NUMBER_MISREAD = Rule(
    "number-misread",
    "warning",
    "",
    "A leading zero makes a YAML number octal, or orch cuts a fraction off a whole-number field.",
)
CPU_TRUNCATED = Rule(
    "cpu-truncated", "warning", "", "orch cuts a number of cores to fewer millicores: `2.01` is 2009m."
)
CPU_REPLACED_BY_DEFAULT = Rule(
    "cpu-replaced-by-default",
    "warning",
    "",
    "orch cuts less than a millicore to 0, and uses its default of 100m.",
)
CPU_READ_AS_CORES = Rule(
    "cpu-read-as-cores",
    "warning",
    "",
    "orch reads a bare number above 64, such as `cpu: 250`, as whole cores. In a nodes file, 500 or more.",
)
CPU_READ_AS_MILLICORES = Rule(
    "cpu-read-as-millicores",
    "warning",
    "",
    "In orch's service JSON a CPU number below 10 is that many millicores.",
)
REPLICAS_ABSENT = Rule("replicas-absent", "warning", "", "An orch service has no `replicas`, so none start.")
FIELD_IGNORED = Rule(
    "field-ignored",
    "error",
    "",
    "orch drops an unknown key inside JSON `limits` or `requests`, or inside an `env` entry.",
)
KEY_REPEATED = Rule(
    "key-repeated",
    "warning",
    "",
    "A key is repeated in a Kubernetes manifest or in orch's service JSON, and the last value counts.",
)
DOCUMENT_IGNORED = Rule(
    "document-ignored",
    "warning",
    "",
    "An orch deploy file has more than one YAML document, and orch reads only the first.",
)
SERVICE_DELETED = Rule(
    "service-deleted", "info", "", "A stored orch service is deleted or being deleted, and was left out."
)
NO_WORKLOADS = Rule(
    "no-workloads", "warning", "", "The files given to `validate` or `plan` declare no workload."
)
FILE_SKIPPED = Rule(
    "file-skipped", "warning", "", "A file in a folder is in no known dialect, and was not read."
)
KUBERNETES_MILLIBYTES = Rule(
    "kubernetes-millibytes",
    "warning",
    "",
    "A memory or storage amount such as `128m` is thousandths of a byte.",
)
KUBERNETES_MANY_CORES = Rule(
    "kubernetes-many-cores", "warning", "", "A CPU amount is 100 whole cores or more."
)
KUBERNETES_ZERO_LIMIT = Rule(
    "kubernetes-zero-limit", "warning", "", "A CPU or memory limit is 0, which means no limit."
)
KUBERNETES_LATE_MERGE = Rule(
    "kubernetes-late-merge",
    "warning",
    "",
    "`<<` stands below a key that it also offers, and kubectl lets the merged value win.",
)
KUBERNETES_UNKNOWN_FIELD = Rule(
    "kubernetes-unknown-field",
    "warning",
    "",
    "A field is unknown to Kubernetes 1.34, and is close to no known name.",
)
KUBERNETES_KIND_NOT_READ = Rule(
    "kubernetes-kind-not-read",
    "unchecked",
    "",
    "A custom resource has containers or CPU or memory amounts, or the input has a Kustomization.",
)
KUBERNETES_LIMIT_RANGE = Rule(
    "kubernetes-limit-range", "info", "", "The input has a LimitRange, whose defaults the figures leave out."
)
POD_LIMIT_UNCHECKED = Rule("pod-limit-unchecked", "unchecked", "", "")
SETTING_NOT_CHECKED = Rule("setting-not-checked", "info", "", "")
AUTOSCALED = Rule("autoscaled", "info", "", "")
OVERLAY_NOT_COUNTED = Rule("overlay-not-counted", "info", "", "")
FILES_MERGED = Rule("files-merged", "info", "", "")
AUTOSCALER_TARGET_MISSING = Rule("autoscaler-target-missing", "warning", "", "")
KUBERNETES_SIZE_IN_DOUBT = Rule("kubernetes-size-in-doubt", "unchecked", "", "")
