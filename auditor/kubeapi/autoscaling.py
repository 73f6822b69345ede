"""Which autoscaler holds a controller, and how many replicas it then has."""

from collections.abc import Iterable

from auditor.kubeapi.kinds import Autoscaler, Controller, HorizontalPodAutoscaler, replicas
from auditor.kubeapi.objects import Object

_SCALABLE = ("Deployment", "StatefulSet", "ReplicaSet", "ReplicationController")


def target_of(scaler: Autoscaler) -> tuple[str, str]:
    return scaler.spec.scale_target_ref.kind, scaler.spec.scale_target_ref.name


class Autoscalers:
    """Of two with one name the later counts, as it would replace the other."""

    def __init__(self, objects: Iterable[Object], *, one_namespace: bool = False) -> None:
        named = {
            ("" if one_namespace else item.metadata.namespace, item.kind, item.name): item
            for item in objects
            if isinstance(item, Autoscaler)
        }
        self._by_target: dict[tuple[str, str], list[Autoscaler]] = {}
        for scaler in named.values():
            self._by_target.setdefault(target_of(scaler), []).append(scaler)

    def of(self, item: Object) -> list[Autoscaler]:
        """An object with no namespace is taken to be in the other's."""
        if not isinstance(item, Controller) or item.kind not in _SCALABLE:
            return []
        own = item.metadata.namespace
        scalers = self._by_target.get((item.kind, item.name), ())
        return [each for each in scalers if not own or each.metadata.namespace in ("", own)]

    def scale(self, controller: Controller, running: int = 0) -> tuple[int, int | None]:
        """Its replicas, and the most that it may be scaled to, which is unset where nothing scales it."""
        written = replicas(controller)
        # Scaling to zero by hand switches a HorizontalPodAutoscaler off.
        specs = [
            each.spec
            for each in self.of(controller)
            if written or not isinstance(each, HorizontalPodAutoscaler)
        ]
        if not specs:
            return written, None
        least, most = max(each.min_replicas for each in specs), max(each.max_replicas for each in specs)
        return min(max(written, running, least), most), most
