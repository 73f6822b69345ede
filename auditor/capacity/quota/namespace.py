"""One namespace: what it holds, and the API server's answer to each new object."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from auditor.capacity.quota.admission import Classes, Refusal, admit_claim, admit_pod
from auditor.capacity.quota.charges import Charge, charge_of
from auditor.capacity.quota.running_totals import Ledger
from auditor.kubeapi.autoscaling import Autoscalers
from auditor.kubeapi.kinds import (
    Controller,
    CronJob,
    LimitRange,
    QuotaStatus,
    ResourceQuota,
    controller_spec,
    is_stored,
    owners_of,
    replicas,
)
from auditor.kubeapi.objects import Claim, Metadata, Object, Pod


class Request(Struct, frozen=True):
    """An object on its way to the quotas."""

    kind: str
    charge: Charge
    # Why it gets no further.
    refusal: Refusal | None = None
    # The object of the same name that is there already.
    previous: Charge | None = None


class Denial(Struct, frozen=True):
    refusal: Refusal
    message: str


class Namespace:
    def __init__(
        self, name: str, state: Sequence[Object], incoming: Sequence[Object], classes: Classes, now: datetime
    ) -> None:
        """A quota or a LimitRange among the `incoming` candidates binds the others."""
        self.name = name
        self.classes = classes
        self._now = now
        everything = [*state, *incoming]
        ranges = {item.name: item for item in everything if isinstance(item, LimitRange)}
        self.ranges = [ranges[name] for name in sorted(ranges)]
        self._existing: dict[tuple[str, str], Charge] = {}
        self._pods_by_owner: dict[tuple[str, str], list[Charge]] = {}
        self.controllers = {
            (item.kind, item.name): item
            for item in sorted(state, key=is_stored)
            if isinstance(item, Controller)
        }
        self.autoscalers = Autoscalers(everything, one_namespace=True)
        self._add_state(state)
        self.ledger = Ledger(_quotas(everything), list(self._existing.values()))

    def _add_state(self, state: Sequence[Object]) -> None:
        # Where a stored object is also given as a manifest, the stored one is what counts.
        for item in sorted(state, key=is_stored):
            if isinstance(item, Pod) and is_stored(item):
                charge = charge_of(item, self._now)
            else:
                charge = self.request(item).charge
            self._add(charge, owners_of(item) if isinstance(item, Pod) else ())
        lists_pods = any(isinstance(item, Pod) and is_stored(item) for item in state)
        controllers = self.controllers
        autoscalers = Autoscalers(state, one_namespace=True)
        for identity, controller in controllers.items():
            # A stored controller's pods are in the listing, if the state has one.
            listed = is_stored(controller) and (lists_pods or controller.kind == "Job")
            owned = any(owner in controllers for owner in owners_of(controller))
            if not (listed or owned or identity in self._pods_by_owner):
                # An autoscaler has already written its count into a stored controller.
                count = replicas(controller) if is_stored(controller) else autoscalers.scale(controller)[0]
                self._add_replicas(controller, count)

    def _add_replicas(self, controller: Controller, count: int) -> None:
        pod = self.pod_request(controller).charge
        stored = is_stored(controller)
        for name in pod_names(controller, count):
            for claim in self.claim_requests(controller, name):
                self._add(claim.previous or replace(claim.charge, stored=stored), ())
            self._add(replace(pod, name=name, stored=stored), [(controller.kind, controller.name)])

    def _add(self, charge: Charge, owners: Sequence[tuple[str, str]]) -> None:
        self._existing[charge.resource, charge.name] = charge
        for owner in owners:
            self._pods_by_owner.setdefault(owner, []).append(charge)

    def existing(self, resource: str, name: str) -> Charge | None:
        return self._existing.get((resource, name))

    def lists(self, resource: str) -> bool:
        return any(listed == resource for listed, _ in self._existing)

    def running_pods_of(self, controller: Object) -> list[Charge]:
        pods = self._pods_by_owner.get((controller.kind, controller.name), ())
        return [pod for pod in pods if "pods" in pod.amounts and self.existing("pods", pod.name) is pod]

    def request(self, item: Object, *, from_template: bool = False) -> Request:
        refusal = None
        if isinstance(item, Pod):
            spec, refusal = admit_pod(item.spec, self.ranges, self.classes, from_template=from_template)
            item = Pod(
                kind="Pod", metadata=Metadata(item.metadata.name, item.metadata.generate_name), spec=spec
            )
        elif isinstance(item, Claim):
            item, refusal = admit_claim(item, self.ranges, self.classes)
        charge = charge_of(item, self._now)
        previous = self.existing(charge.resource, item.metadata.name)
        if previous and previous.stored and previous.amounts == charge.amounts:
            refusal = None
        return Request(item.kind, charge, refusal, previous)

    def pod_request(self, controller: Controller | CronJob) -> Request:
        metadata = Metadata(generate_name=f"{controller.name}-<generated>")
        pod = Pod(metadata=metadata, spec=controller_spec(controller).template.spec)
        return self.request(pod, from_template=True)

    def claim_requests(self, maker: Pod | Controller | CronJob, pod: str) -> Iterator[Request]:
        """The claims that come with one pod: a StatefulSet's own, and those of ephemeral volumes."""
        templates = () if isinstance(maker, Pod) else controller_spec(maker).volume_claim_templates
        volumes = (maker.spec if isinstance(maker, Pod) else controller_spec(maker).template.spec).volumes
        claims = {f"{template.name}-{pod}": template for template in templates}
        claims |= {
            f"{pod}-{each.name}": each.ephemeral.volume_claim_template for each in volumes if each.ephemeral
        }
        for name, template in claims.items():
            request = self.request(Claim("v1", "PersistentVolumeClaim", Metadata(name), template.spec))
            # A running pod has its claims, though the state may not list them.
            if request.previous is None and (running := self.existing("pods", pod)):
                request = Request(
                    request.kind, request.charge, None, replace(request.charge, stored=running.stored)
                )
            yield request

    def submit(self, request: Request, times: int = 1, name: str | None = None) -> tuple[int, Denial | None]:
        """How many get in, and the server's answer to the next."""
        admitted, refusal = 0, request.refusal if times else None
        if refusal is None:
            admitted, reason = self.ledger.admit(request.charge, request.previous, times)
            refusal = Refusal("quota", reason) if reason else None
        if refusal is None:
            return admitted, None
        charge = request.charge
        return admitted, Denial(refusal, refusal.about(request.kind, charge.resource, name or charge.name))


def pod_names(controller: Controller | CronJob, count: int) -> list[str]:
    """Only a StatefulSet's pods have names that are known beforehand."""
    numbers = range(count)
    if controller.kind == "StatefulSet":
        return [
            f"{controller.name}-{controller_spec(controller).ordinals.start + number}" for number in numbers
        ]
    return [f"{controller.name}-<{controller.kind.lower()} {number}>" for number in numbers]


def _quotas(objects: Sequence[Object]) -> list[ResourceQuota]:
    """A manifest of a quota that the server also has sets its limits anew, and keeps what is used."""
    quotas = [item for item in objects if isinstance(item, ResourceQuota)]
    by_name = {quota.name: quota for quota in quotas if quota.status.hard}
    for quota in quotas:
        live = by_name.get(quota.name)
        if not quota.status.hard:
            same_scopes = live and replace(live.spec, hard={}) == replace(quota.spec, hard={})
            by_name[quota.name] = replace(
                quota, status=QuotaStatus(used=live.status.used if live and same_scopes else {})
            )
    return list(by_name.values())
