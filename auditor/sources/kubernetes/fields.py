"""The fields that Kubernetes has and that no type here reads. They tell a typo from a field left out."""

from auditor.kubeapi import kinds
from auditor.kubeapi import objects as pod

_CONTROLLER = "template selector minReadySeconds"
_JOB = """template selector parallelism completions activeDeadlineSeconds backoffLimit backoffLimitPerIndex
    completionMode managedBy manualSelector maxFailedIndexes podFailurePolicy podReplacementPolicy
    successPolicy suspend ttlSecondsAfterFinished"""

# One type reads every controller's spec, so each kind lists all of its fields.
CONTROLLER_FIELDS = {
    "Deployment": f"{_CONTROLLER} replicas strategy paused progressDeadlineSeconds revisionHistoryLimit",
    "StatefulSet": f"""{_CONTROLLER} replicas updateStrategy volumeClaimTemplates ordinals serviceName
        persistentVolumeClaimRetentionPolicy podManagementPolicy revisionHistoryLimit""",
    "DaemonSet": f"{_CONTROLLER} updateStrategy revisionHistoryLimit",
    "ReplicaSet": f"{_CONTROLLER} replicas",
    "ReplicationController": f"{_CONTROLLER} replicas",
    "Job": _JOB,
    "CronJob": _JOB,
}

# The fields of a type that is not here go unchecked.
UNREAD_FIELDS: dict[type, str] = {
    pod.Metadata: """annotations creationTimestamp finalizers generation labels managedFields resourceVersion
        selfLink""",
    pod.Pod: "",
    pod.PodSpec: """automountServiceAccountToken dnsConfig dnsPolicy enableServiceLinks ephemeralContainers
        hostAliases hostIPC hostPID hostUsers hostname hostnameOverride imagePullSecrets os preemptionPolicy
        priority readinessGates restartPolicy securityContext serviceAccount serviceAccountName
        setHostnameAsFQDN shareProcessNamespace subdomain terminationGracePeriodSeconds""",
    pod.PodContainer: """args command env envFrom imagePullPolicy lifecycle livenessProbe readinessProbe
        resizePolicy restartPolicyRules securityContext startupProbe stdin stdinOnce terminationMessagePath
        terminationMessagePolicy tty volumeDevices volumeMounts workingDir""",
    pod.Requirements: "claims",
    pod.ContainerPort: "name",
    pod.PodToleration: "tolerationSeconds",
    pod.Affinity: "",
    pod.NodeAffinity: "",
    pod.NodeTerms: "",
    pod.NodeTerm: "",
    pod.NodeRequirement: "",
    pod.PodAffinity: "",
    pod.ClaimSpec: "accessModes dataSource dataSourceRef selector volumeMode volumeName",
    kinds.Controller: "status",
    kinds.CronJob: "status",
    kinds.CronJobSpec: """concurrencyPolicy failedJobsHistoryLimit schedule startingDeadlineSeconds
        successfulJobsHistoryLimit suspend timeZone""",
    kinds.JobTemplate: "metadata",
    kinds.PodTemplate: "",
    kinds.Strategy: "",
    kinds.RollingUpdate: "",
    kinds.AutoscalerSpec: "behavior metrics targetCPUUtilizationPercentage",
    kinds.ResourceQuota: "",
    kinds.QuotaSpec: "",
    kinds.ScopeSelector: "",
    kinds.ScopeRule: "",
    kinds.LimitRange: "",
    kinds.LimitRangeSpec: "",
    kinds.Bounds: "",
    kinds.Overhead: "",
}

# Out of place, one of these is a slip of indentation, and not a field of a later Kubernetes.
SIZING_FIELDS = frozenset(
    ("resources", "requests", "limits", "cpu", "memory", "replicas", "containers", "spec", "template", "hard")
)
