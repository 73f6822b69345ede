"""The pods that a run or an agent makes. They have only the run's label, and no privilege."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import msgspec

from auditor.kernel import pod_reader
from auditor.kubeapi.objects import Amounts, PodContainer, PodSpec, Requirements, decode_quantity
from auditor.kubeapi.pod_resources import with_defaults
from auditor.lab import stand_in
from auditor.model.workload import Workload

Object = dict[str, Any]

# The kubelet ends a pod that every clean-up has missed.
LIFETIME_SECONDS = 3600
_SIZED = ("cpu", "memory")
_USER, _GROUP = map(int, stand_in.USER.split(":"))
_OWN_FILES = pod_reader.script(pod_reader.OWN_TOP)


class Image(NamedTuple):
    reference: str
    pull: bool = False

    @classmethod
    def chosen(cls, reference: str | None, *, pull: bool) -> "Image":
        return cls(reference or "busybox", pull)


def written_spec(workload: Workload) -> PodSpec:
    assert workload.manifest is not None
    return msgspec.json.decode(workload.manifest.pod_spec, type=PodSpec, dec_hook=decode_quantity)


def container(name: str, image: Image, script: str, resources: Object) -> Object:
    return {
        "name": name,
        "image": image.reference,
        "imagePullPolicy": "IfNotPresent" if image.pull else "Never",
        # Kubernetes reads `$$` as `$`, and expands what it knows of `$(NAME)`.
        "command": ["sh", "-c", script.replace("$", "$$")],
        "resources": resources,
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "readOnlyRootFilesystem": True,
        },
    }


def unprivileged(spec: Object) -> Object:
    """With what Pod Security's `restricted` asks for."""
    return {
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "terminationGracePeriodSeconds": 1,
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": _USER,
            "runAsGroup": _GROUP,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        **spec,
    }


def spec_for(written: PodSpec, image: Image, *, private: bool) -> Object:
    """Each container first prints its own cgroup's files. An init container then ends, and the rest wait."""
    lasting = {each.name for each in written.lasting_containers}

    def stand_in_for(each: PodContainer) -> Object:
        script = _OWN_FILES + (stand_in.SCRIPT if each.name in lasting else "true")
        made = container(each.name, image, script, _sized(each.resources))
        return made | _set(restartPolicy=each.restart_policy)

    spec = _set(
        containers=list(map(stand_in_for, written.containers)),
        initContainers=list(map(stand_in_for, written.init_containers)),
        resources=_sized(written.resources),
        overhead=_plain(written.overhead),
        runtimeClassName=written.runtime_class_name,
        # On cgroup v2 a memory probe ends its whole container.
        restartPolicy="OnFailure",
        tolerations=[_set(**each) for each in _plain(written.tolerations)],
    )
    if private:
        # Its one node stands for whichever the workload asks for. The deadline only picks the quota's scope.
        return unprivileged(
            spec | _set(activeDeadlineSeconds=written.active_deadline_seconds and LIFETIME_SECONDS)
        )
    required = _plain(written.affinity.node_affinity.required)
    return unprivileged(
        spec
        | _set(
            activeDeadlineSeconds=LIFETIME_SECONDS,
            nodeName=written.node_name,
            nodeSelector=written.node_selector,
            affinity=required
            and {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}},
            schedulerName=written.scheduler_name,
        )
    )


def as_stored(spec: Object) -> PodSpec:
    """What the server would make of a stand-in, in a namespace with no LimitRange."""
    return with_defaults(msgspec.convert(spec, PodSpec, dec_hook=decode_quantity))


def left_out(workload: Workload, *, private: bool) -> Iterator[str]:
    """The fields that bear on its place or its size, and that its stand-in lacks."""
    written, rules = written_spec(workload), workload.placement
    kept: Sequence[str] = (
        "runtimeClassName",
        "tolerations.operator",
        *(() if private else ("schedulerName",)),
    )
    yield from (name for name in rules.not_modelled if name not in kept)
    present = {
        "hostPort": workload.ports,
        "nodeSelector": private and written.node_selector,
        "nodeAffinity": private and rules.any_of,
        "nodeName": private and written.node_name,
        "the DaemonSet's pods on other nodes": rules.every_node and not private,
    }
    yield from (name for name, value in present.items() if value)


def _sized(resources: Requirements) -> Object:
    """A stand-in must not hold a GPU or huge pages."""

    def only_sized(amounts: Amounts) -> dict[str, str]:
        return {name: str(amount) for name, amount in amounts.items() if name in _SIZED}

    return _set(requests=only_sized(resources.requests), limits=only_sized(resources.limits))


def _plain(part: object) -> Any:
    return msgspec.to_builtins(part, enc_hook=str)


def _set(**fields: object) -> Object:
    return {name: value for name, value in fields.items() if value}
