"""How many of a workload's pods its controller gets past the API server."""

from collections import Counter

from msgspec import Struct
from msgspec.structs import replace

from auditor.capacity.quota.admission import invalidity
from auditor.capacity.quota.charges import Charge, count_charge
from auditor.capacity.quota.namespace import Denial, Namespace, Request, pod_names
from auditor.kubeapi.kinds import Controller, CronJob, controller_spec, is_stored, pod_spec, pod_spec_path
from auditor.kubeapi.objects import Object, Pod, PodSpec

# What a controller creates before any pod.
_FIRST_CHILD = {
    "Deployment": "replicasets.apps",
    "StatefulSet": "controllerrevisions.apps",
    "DaemonSet": "controllerrevisions.apps",
    "CronJob": "jobs.batch",
}


class Outcome(Struct, frozen=True):
    replicas: int
    admitted: int
    denial: Denial | None
    # The object itself got in, so a server-side dry run would pass.
    accepted: bool
    # Old pods that a rolling update would be left with.
    stranded: int = 0
    # The controller whose pods these are, and the most that an autoscaler may scale it to.
    controller: Controller | CronJob | None = None
    max_replicas: int | None = None


class Pace(Struct, frozen=True):
    """How far above and below its replica count an update may go."""

    surge: int
    unavailable: int


def pace_of(controller: Controller | CronJob, replicas: int) -> Pace:
    spec = controller_spec(controller)
    deployment = controller.kind == "Deployment"
    strategy = spec.strategy if deployment else spec.update_strategy
    if controller.kind not in ("Deployment", "DaemonSet", "StatefulSet") or strategy.type in (
        "Recreate",
        "OnDelete",
    ):
        return Pace(0, replicas)

    def count(amount: int | str | None, default: int | str, *, round_up: bool) -> int:
        amount = default if amount is None else amount
        return amount if isinstance(amount, int) else (int(amount[:-1]) * replicas + 99 * round_up) // 100

    rolling = strategy.rolling_update
    surge = count(rolling.max_surge, "25%" if deployment else 0, round_up=True)
    unavailable = count(rolling.max_unavailable, "25%" if deployment else 1, round_up=not deployment)
    return Pace(min(surge, replicas), unavailable if surge else max(unavailable, 1))


def apply_object(namespace: Namespace, item: Object) -> Outcome:
    """An object that has no controller. A pod's ephemeral volumes are claimed after it is admitted."""
    is_pod = isinstance(item, Pod)
    claims = list(namespace.claim_requests(item, item.name)) if isinstance(item, Pod) else []
    requests = [namespace.request(item), *claims]
    _ask(namespace, requests)
    admitted, denial = _submit_in_turn(namespace, requests)
    return Outcome(int(is_pod), int(is_pod and not denial), denial, admitted > 0)


def apply_controller(namespace: Namespace, controller: Controller | CronJob, replicas: int) -> Outcome:
    own = namespace.request(controller)
    pod = namespace.pod_request(controller)
    old = namespace.running_pods_of(controller)
    # The state may list a controller's pods and not the controller.
    if old and own.previous is None:
        own = replace(own, previous=replace(own.charge, stored=old[0].stored))
    own = replace(
        own,
        kind=f"{controller.kind}.{controller.group}".rstrip("."),
        refusal=invalidity(pod_spec(controller), ".".join(pod_spec_path(controller))),
    )
    preamble = [own]
    current = _current_pods(namespace, controller, pod.charge, old)
    if (child := _FIRST_CHILD.get(controller.kind)) and current is None:
        preamble.append(Request(child, count_charge(child, pod.charge.name)))
    _ask(namespace, preamble)
    accepted, denial = _submit_in_turn(namespace, preamble)
    rollout = _Rollout(namespace, controller, replicas, pod, old, current or [])
    denial = denial or rollout.run()
    stranded = len(rollout.outdated) if accepted else 0
    return Outcome(replicas, rollout.admitted, denial, accepted > 0, stranded, controller)


def _current_pods(
    namespace: Namespace, controller: Controller | CronJob, pod: Charge, old: list[Charge]
) -> list[Charge] | None:
    """The old pods that need no replacing. None where the template is new, going by images and amounts."""
    before = namespace.controllers.get((controller.kind, controller.name))
    # A manifest in the state says nothing of the pods that really run.
    if before and all(each.stored == is_stored(before) for each in old):
        return old if _essence(pod_spec(before)) == _essence(pod_spec(controller)) else None
    images = {container.image for container in pod_spec(controller).all_containers}
    return [
        each
        for each in old
        if (each.amounts, each.scopes) == (pod.amounts, pod.scopes)
        and each.spec
        and images == {container.image for container in each.spec.all_containers}
    ] or None


def _essence(spec: PodSpec) -> object:
    containers = [
        (each.name, each.image, each.resources, each.restart_policy) for each in spec.all_containers
    ]
    return containers, spec.resources, spec.runtime_class_name, spec.priority_class_name, spec.affinity


class _Rollout:
    """Current pods stay as they are. The others make way as fast as the strategy lets them."""

    def __init__(
        self,
        namespace: Namespace,
        controller: Controller | CronJob,
        replicas: int,
        pod: Request,
        old: list[Charge],
        current: list[Charge],
    ) -> None:
        self._namespace = namespace
        self._least = replicas - pace_of(controller, replicas).unavailable
        fitting = {each.name: each for each in current}
        if controller.kind == "StatefulSet":
            names = pod_names(controller, replicas)
            held_back = set(names[: controller_spec(controller).update_strategy.rolling_update.partition])
            fitting |= {each.name: each for each in old if each.name in held_back}
        else:
            names = [*fitting, *[pod.charge.name] * replicas][:replicas]
        kept = fitting.keys() & names
        self.outdated = [each for each in old if each.name not in kept]
        self.admitted = 0
        # Each step is some replicas alike: their name, the claims and the pod that each needs, and how many.
        self._steps: list[tuple[str, list[Request], int]] = []
        for name, count in Counter(names).items():
            request = Request("Pod", fitting[name], None, fitting[name]) if name in kept else pod
            self._steps.append((name, [*namespace.claim_requests(controller, name), request], count))
            _ask(namespace, self._steps[-1][1], count)

    def run(self) -> Denial | None:
        self._make_way()
        for name, (*claims, pod), count in self._steps:
            while count:
                if denial := _submit_in_turn(self._namespace, claims)[1]:
                    return denial
                batch = 1 if self.outdated or claims else count
                admitted, denial = self._namespace.submit(pod, batch, name)
                self.admitted += admitted
                if denial:
                    return denial
                count -= batch
                self._make_way()
        return None

    def _make_way(self) -> None:
        while self.outdated and len(self.outdated) + self.admitted > self._least:
            self._namespace.ledger.release(self.outdated.pop())


def _ask(namespace: Namespace, requests: list[Request], times: int = 1) -> None:
    for request in requests:
        namespace.ledger.ask(request.charge, request.previous, times)


def _submit_in_turn(namespace: Namespace, requests: list[Request]) -> tuple[int, Denial | None]:
    for admitted, request in enumerate(requests):
        if denial := namespace.submit(request)[1]:
            return admitted, denial
    return len(requests), None
