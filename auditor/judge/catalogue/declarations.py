"""Declarations: from every command that reads them."""

from auditor.judge.catalogue import Rule

# fmt: off
LIMIT_ERASED = Rule("limit-erased", "error", "A written limit has no effect",
    "A limit is written, and none results: Compose reads it as 0 (`mem_limit: '0.5'`), a Kubernetes limit"
    " is blank, a key replaces an earlier one or the one that `<<` brings in, or the CPU limit is so small"
    " that Docker rounds it away. In Nomad, `memory_max = -1` cancels `memory_hard_limit`.")
LIMIT_REMOVED = Rule("limit-removed", "warning", "A limit is taken away",
    "A Compose limit is taken away by a later file (0, `!reset`, `!override`), or by a variable that"
    " resolves to 0.")
BELOW_DOCKER_MINIMUM = Rule("below-docker-minimum", "warning", "A limit is too small to start",
    "A limit is below what Docker can start: 10m of CPU, a quota of 1,000 microseconds, or 6Mi of memory.")
SHARES_WITHOUT_CAP = Rule("shares-without-cap", "warning", "CPU shares with no cap",
    "A Compose service has `cpu_shares`, which is a weight, and no CPU limit. Or a Nomad task has `cpu`"
    " without `cpu_hard_limit`.")
CPU_SETTING_IGNORED = Rule("cpu-setting-ignored", "warning", "A CPU setting is ignored",
    "`cpu_count` or `cpu_percent` is a Compose service's only CPU setting, and caps nothing on Linux. Or"
    " a Nomad task has `cpuset_cpus`, or `cpu_cfs_period` alone.")
SETTINGS_CONFLICT = Rule("settings-conflict", "warning", "Settings conflict",
    "Compose accepts settings that Docker refuses together: `cpus` with a quota or period, `memswap_limit`"
    " below or without a memory limit, or a reservation above the limit. Or a Nomad task has two ceilings.")
OVERRIDE_NOT_READ = Rule("override-not-read", "warning", "An override was not read",
    "A Compose file was named alone, so the override file beside it was not read, as with `-f`.")
NUMBER_MISREAD = Rule("number-misread", "warning", "A number is misread",
    "A leading zero makes a YAML number octal, or orch cuts a fraction off a whole-number field.")
CPU_TRUNCATED = Rule("cpu-truncated", "warning", "A CPU amount is cut",
    "orch cuts a number of cores to fewer millicores: `2.01` is 2009m.")
CPU_REPLACED_BY_DEFAULT = Rule("cpu-replaced-by-default", "warning", "A CPU amount becomes the default",
    "orch cuts less than a millicore to 0, and uses its default of 100m.")
CPU_READ_AS_CORES = Rule("cpu-read-as-cores", "warning", "Millicores are read as cores",
    "orch reads a bare number above 64, such as `cpu: 250`, as whole cores. In a nodes file, 500 or more.")
CPU_READ_AS_MILLICORES = Rule("cpu-read-as-millicores", "warning", "Cores are read as millicores",
    "In orch's service JSON a CPU number below 10 is that many millicores.")
REPLICAS_ABSENT = Rule("replicas-absent", "warning", "No replicas are set",
    "An orch service has no `replicas`, so none start.")
FIELD_IGNORED = Rule("field-ignored", "warning", "A field is ignored",
    "orch drops an unknown key inside JSON `limits` or `requests`, or inside an `env` entry. `error` inside"
    " `limits`. Nomad drops a misspelt key of a JSON job, which is an `error` where it sizes a task.")
KEY_REPEATED = Rule("key-repeated", "warning", "A key is repeated",
    "A key is repeated in a Kubernetes manifest, or in orch's or Nomad's JSON, and the last value counts.")
DOCUMENT_IGNORED = Rule("document-ignored", "warning", "A document is ignored",
    "An orch deploy file has more than one YAML document, and orch reads only the first.")
SERVICE_DELETED = Rule("service-deleted", "info", "A service is deleted",
    "A stored orch service is deleted or being deleted, and was left out.")
NO_WORKLOADS = Rule("no-workloads", "unchecked", "No workload is declared",
    "The files given to `validate` or `plan` declare no workload.")
FILE_SKIPPED = Rule("file-skipped", "warning", "A file was skipped",
    "A folder has a declaration outside the project that `run` or `scan` took, a chart's templates, a"
    " kustomization's patch, an overlay that Compose refuses on its base alone, or an unreadable subfolder."
    " `info` for another tool's file, one that git ignores or the configuration excludes, and a chart in"
    " `validate`. To check it, name it or render it. `unchecked` for a Nomad job that needs a variable, or"
    " the `nomad` program, and under `--require` for a refused overlay that may change a limit.")
KUBERNETES_MILLIBYTES = Rule("kubernetes-millibytes", "warning", "An amount is in millibytes",
    "A memory or storage amount such as `128m` is thousandths of a byte.")
KUBERNETES_MANY_CORES = Rule("kubernetes-many-cores", "warning", "A CPU amount is very large",
    "A CPU amount is 100 whole cores or more.")
KUBERNETES_ZERO_LIMIT = Rule("kubernetes-zero-limit", "warning", "A limit is zero",
    "A CPU or memory limit is 0, which means no limit.")
KUBERNETES_LATE_MERGE = Rule("kubernetes-late-merge", "warning", "A merge key comes late",
    "`<<` stands below a key that it also offers, and kubectl lets the merged value win.")
KUBERNETES_UNKNOWN_FIELD = Rule("kubernetes-unknown-field", "warning", "A field is unknown",
    "A field is unknown to Kubernetes 1.34. A newer cluster may have it.")
KUBERNETES_KIND_NOT_READ = Rule("kubernetes-kind-not-read", "unchecked", "An object was not read",
    "A custom resource has containers or CPU or memory amounts, a VerticalPodAutoscaler may change the"
    " amounts, or the input has a Kustomization. In a folder, `validate` says so only of one that may remove"
    " a limit.")
KUBERNETES_LIMIT_RANGE = Rule("kubernetes-limit-range", "info", "A LimitRange is not applied",
    "The input has a LimitRange, whose defaults the figures leave out.")
NOMAD_CANNOT_START = Rule("nomad-cannot-start", "error", "A Nomad task cannot start",
    "Nomad accepts the job, and its client refuses the task: a limit in `config` is misspelt or unreadable,"
    " or the ceiling is under `memory`. `warning` where that depends on oversubscription.")
POD_LIMIT_UNCHECKED = Rule("pod-limit-unchecked", "unchecked", "A pod's limit was not checked",
    "`run` or `scan` cannot see a CPU or memory limit that is set on a whole pod.")
SETTING_NOT_CHECKED = Rule("setting-not-checked", "info", "A setting is not checked",
    "No command checks `ulimits`, `storage_opt`, `pre_start` hooks or build steps. Nor does `scan` check"
    " `blkio_config`, `cpu_rt_runtime` or Kubernetes' other limits. Also a Nomad setting that a file cannot"
    " settle.")
AUTOSCALED = Rule("autoscaled", "info", "An autoscaler sets the replicas",
    "The message gives the count that was used, and the autoscaler's maximum.")
OVERLAY_NOT_COUNTED = Rule("overlay-not-counted", "info", "An overlay is not counted",
    "An optional overlay in a folder was checked on its base. The amounts are those without it.")
FILES_MERGED = Rule("files-merged", "info", "Complete files were merged",
    "A complete Compose file was laid over another that has the same service.")
AUTOSCALER_TARGET_MISSING = Rule("autoscaler-target-missing", "warning", "An autoscaler has no target",
    "The workload that an autoscaler names is not in the files.")
KUBERNETES_SIZE_IN_DOUBT = Rule("kubernetes-size-in-doubt", "unchecked", "A sizing field may be misspelt",
    "An unknown field resembles a sizing field that is absent.")
SERVICE_LEFT_OUT = Rule("service-left-out", "info", "A service is left out",
    "A Compose service has a `provider`, or is in no active profile. `unchecked` where `--require` covers the"
    " profiles and Compose refuses them all together.")
SECRETS_MISSING = Rule("secrets-missing", "info", "A secret is missing here",
    "`validate` or `plan` read a Compose project without an `env_file` or a variable that it requires. No"
    " limit depends on it.")
