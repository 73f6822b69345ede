"""The options that name a Kubernetes cluster."""

from collections.abc import Mapping
from typing import Annotated

from auditor.model.result import UsageError
from auditor.options import Flag, Texts, many

Kube = Annotated[bool, Flag("The Kubernetes cluster that kubectl would use.")]
KubeContext = Annotated[Texts, Flag("A kubectl context. It implies --kube.", "NAME")]
Namespace = Annotated[Texts, Flag("With --kube or --nomad, only this namespace. Repeatable.", "NAME")]
InsecureKubelets = Annotated[
    bool, Flag("In a pod, send its token to kubelets whose certificates are unknown.")
]


def is_chosen(
    kube: bool, contexts: Texts, *, own: Mapping[str, object], others: Mapping[str, object]
) -> bool:
    """`own` has the options that need --kube, and `others` those that cannot go with it."""
    chosen = kube or bool(many(contexts))
    for option, value in (others if chosen else own).items():
        if value:
            raise UsageError(f"{option} does not go with --kube." if chosen else f"{option} needs --kube.")
    # An unset shell variable must not stand for the default.
    if not all(name.strip() for name in many(contexts)):
        raise UsageError("--kube-context needs a value, and one is empty.")
    return chosen


def namespaces(given: Texts) -> tuple[str, ...]:
    if not all(name.strip() for name in many(given)):
        raise UsageError("--namespace needs a value, and one is empty.")
    return tuple(dict.fromkeys(many(given)))
