"""Seeded namespaces and candidates. Nothing here uses auditor, and nothing knows the right answer."""

import copy
import random
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]

CLUSTER_OBJECTS: list[Json] = [
    {"apiVersion": version, "kind": kind, "metadata": {"name": name}} | body
    for version, kind, name, body in (
        ("scheduling.k8s.io/v1", "PriorityClass", "high", {"value": 1000}),
        ("scheduling.k8s.io/v1", "PriorityClass", "low", {"value": 10}),
        ("node.k8s.io/v1", "RuntimeClass", "plain", {"handler": "runc"}),
        (
            "node.k8s.io/v1",
            "RuntimeClass",
            "sandbox",
            {"handler": "kata", "overhead": {"podFixed": {"cpu": "250m", "memory": "120Mi"}}},
        ),
    )
]

_GPU = "example.com/gpu"
_FAST = "fast.storageclass.storage.k8s.io/"
# Each in rising order.
_AMOUNTS: dict[str, list[str | float]] = {
    "cpu": ["0", "0.1m", "50m", "0.1", "250m", "333m", 0.5, "750m", 1, "1500m", "2"],
    "memory": ["0", "64Mi", "100M", "129e6", "128Mi", 268435456, "0.5Gi", "999Mi", "1Gi", "1.1Gi", "2G"],
    "ephemeral-storage": ["100Mi", "1G", "1Gi"],
}
_CPU = ["0", "500m", "1", "2", "3500m", "5", "8", "12", "20"]
_MEMORY = ["512Mi", "1G", "2Gi", "3Gi", "5e9", "8Gi", "12Gi", "20Gi"]
_COUNTS = ["0", "1", "2", "3", "4", "6", "9"]
_STORAGE = ["1Gi", "5G", "12Gi", "30Gi"]
_SCOPED_KEYS = {
    **dict.fromkeys(("cpu", "requests.cpu", "limits.cpu"), _CPU),
    **dict.fromkeys(("memory", "requests.memory", "limits.memory"), _MEMORY),
    **dict.fromkeys(("pods", "count/pods", f"requests.{_GPU}"), _COUNTS),
}
_POD_KEYS = {
    **_SCOPED_KEYS,
    **dict.fromkeys(("ephemeral-storage", "requests.ephemeral-storage", "limits.ephemeral-storage"), _MEMORY),
    **dict.fromkeys(("hugepages-2Mi", "requests.hugepages-2Mi"), ("2Mi", "8Mi")),
}
_CLAIM_KEYS = {
    **dict.fromkeys(("requests.storage", f"{_FAST}requests.storage"), _STORAGE),
    **dict.fromkeys(("persistentvolumeclaims", f"{_FAST}persistentvolumeclaims"), _COUNTS),
}
_OWN_KEYS: dict[str, Json] = {
    "Pod": {},
    "PersistentVolumeClaim": _CLAIM_KEYS,
    "Service": dict.fromkeys(("services", "services.nodeports", "services.loadbalancers"), _COUNTS[:5]),
    "ConfigMap": dict.fromkeys(("configmaps", "count/configmaps"), _COUNTS[:4]),
    "Deployment": dict.fromkeys(("count/deployments.apps", "count/replicasets.apps"), _COUNTS),
    "StatefulSet": _CLAIM_KEYS | {"count/statefulsets.apps": _COUNTS},
    "Job": {"count/jobs.batch": _COUNTS},
}
_KIND_WEIGHTS = (60, 6, 5, 2, 15, 7, 5)


@dataclass
class Case:
    namespace: str
    # These come before the rules, so they may break them.
    existing: list[Json]
    rules: list[Json]
    candidates: list[Json]
    # The candidate changes a Deployment that exists.
    update: bool


class _Draw(random.Random):
    def chance(self, percent: int) -> bool:
        return self.randrange(100) < percent

    def resources(self, care: int) -> Json:
        """`care` is the chance, in percent, that each CPU and memory amount is stated."""
        requests: Json = {}
        limits: Json = {}
        for resource, amounts in _AMOUNTS.items():
            low, high = sorted(self.choices(range(len(amounts)), k=2))
            stated = care if resource != "ephemeral-storage" else 15
            if self.chance(stated):
                requests[resource] = amounts[low]
            if self.chance(stated):
                limits[resource] = amounts[high]
        if self.chance(8):
            limits[_GPU] = self.choice((1, "2"))
        if "memory" in limits and self.chance(5):
            limits["hugepages-2Mi"] = self.choice(("2Mi", "6Mi"))
        return {"requests": requests, "limits": limits}

    def pod_spec(self, *, risky: bool, bare: bool) -> Json:
        """Only a `risky` one can be refused by a namespace with no rules."""
        care = self.choice((0, 60, 100, 100, 100))

        def container(name: str) -> Json:
            return {"name": name, "image": "example.com/app:1", "resources": self.resources(care)}

        spec: Json = {
            "containers": [container(f"app{number}") for number in range(self.choice((1, 1, 2, 3)))],
            "initContainers": [
                container(f"init{number}") | ({"restartPolicy": "Always"} if self.chance(50) else {})
                for number in range(self.choice((0, 0, 1, 2, 3)))
            ],
        }
        if self.chance(20):
            spec["runtimeClassName"] = self.choice(("plain", "sandbox", "sandbox"))
        if self.chance(30):
            spec["priorityClassName"] = self.choice(("high", "low"))
        if bare and self.chance(20):
            spec["activeDeadlineSeconds"] = 3600
        if self.chance(5):
            term = {"topologyKey": "zone", "labelSelector": {}, "namespaceSelector": {}}
            spec["affinity"] = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
        if self.chance(15):
            sizes = {"cpu": "1" if risky and self.chance(30) else "12", "memory": "12Gi"}
            sides = ("requests", "limits")
            spec["resources"] = {
                side: dict(self.sample(list(sizes.items()), self.randrange(3))) for side in sides
            }
            if self.chance(40):
                self._make_fine(spec)
            # A pod that must get in states its own request, which the server then need not sum.
            if bare and not risky and spec["resources"]["limits"]:
                spec["resources"]["requests"] = sizes
        if risky and self.chance(5):
            self._spoil(spec)
        return spec

    def _make_fine(self, spec: Json) -> None:
        """Requests finer than 1m, whose sum depends on when they are rounded."""
        for container in spec["containers"] + spec["initContainers"]:
            container["resources"]["requests"]["cpu"] = self.choice(("0.1m", "0.5m", "900u", "100.4m"))
            container["resources"]["limits"]["cpu"] = "500m"

    def _spoil(self, spec: Json) -> None:
        requests = spec["containers"][0]["resources"]["requests"]
        target, key, value = self.choice(
            (
                (requests, "cpu", "3"),
                (requests, "memory", "-1Mi"),
                (requests, _GPU, "1"),
                (spec, "priorityClassName", "absent"),
                (spec, "runtimeClassName", "absent"),
                (spec, "overhead", {"cpu": "100m"}),
            )
        )
        target[key] = value

    def claim_spec(self) -> Json:
        spec = {
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": self.choice(("500M", "1Gi", "1.1Gi", "4Gi", "10Gi"))}},
        }
        return spec | ({"storageClassName": self.choice(("fast", "slow"))} if self.chance(70) else {})

    def item(self, kind: str, name: str, *, risky: bool = False) -> Json:
        item: Json = {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}}
        if kind == "ConfigMap":
            return item
        if kind == "Pod":
            return item | {"spec": self.pod_spec(risky=risky, bare=True)}
        if kind == "PersistentVolumeClaim":
            return item | {"spec": self.claim_spec()}
        if kind == "Service":
            ports = [{"name": f"p{number}", "port": 80 + number} for number in range(self.randint(1, 3))]
            spec: Json = {"type": self.choice(("ClusterIP", "NodePort", "LoadBalancer")), "ports": ports}
            if spec["type"] == "LoadBalancer":
                spec["allocateLoadBalancerNodePorts"] = self.chance(50)
            return item | {"spec": spec}
        return item | self._controller(kind, name, risky)

    def _controller(self, kind: str, name: str, risky: bool) -> Json:
        labels = {"app": name}
        template: Json = {
            "metadata": {"labels": labels},
            "spec": self.pod_spec(risky=risky, bare=kind == "Job"),
        }
        if kind == "Job":
            template["spec"]["restartPolicy"] = "Never"
            counts = {"parallelism": self.randint(1, 5), "completions": self.choice((None, 2, 8))}
            return {"apiVersion": "batch/v1", "spec": {"template": template} | counts}
        spec: Json = {
            "replicas": self.randint(0, 6),
            "selector": {"matchLabels": labels},
            "template": template,
        }
        if kind == "StatefulSet" and self.chance(70):
            spec["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": self.claim_spec()}]
        if kind == "Deployment" and self.chance(50):
            surge, unavailable = self.choice(((0, 1), (1, 0), ("50%", "50%"), (2, "10%")))
            rolling = {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}
            spec["strategy"] = {"type": "Recreate"} if self.chance(20) else rolling
        return {"apiVersion": "apps/v1", "spec": spec}

    def updated(self, deployment: Json) -> Json:
        changed = copy.deepcopy(deployment)
        if self.chance(30):
            changed["spec"]["replicas"] = self.randint(0, 8)
        else:
            changed["spec"]["template"]["spec"] = self.pod_spec(risky=False, bare=False)
        return changed

    def quota(self, name: str, kind: str) -> Json:
        spec: Json = {}
        keys: Json = _POD_KEYS
        if self.chance(12):
            scope = self.choice(
                ("BestEffort", "NotBestEffort", "Terminating", "NotTerminating", "CrossNamespacePodAffinity")
            )
            spec["scopes"] = [scope]
            keys = {"pods": _COUNTS, "count/pods": _COUNTS} if scope == "BestEffort" else _SCOPED_KEYS
        elif self.chance(12):
            operator = self.choice(("In", "NotIn", "Exists", "DoesNotExist"))
            rule = {
                "scopeName": "PriorityClass",
                "operator": operator,
                "values": ["high"] * operator.endswith("In"),
            }
            spec["scopeSelector"] = {"matchExpressions": [rule]}
            keys = _SCOPED_KEYS
        chosen = self.sample(list(keys.items()), self.randint(1, min(4, len(keys))))
        if not spec:
            chosen += [entry for entry in _OWN_KEYS[kind].items() if self.chance(50)]
        spec["hard"] = {key: self.choice(amounts) for key, amounts in chosen}
        return {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": name}, "spec": spec}

    def limit_range(self) -> Json:
        offers: Json = {
            "Container": {
                "min": {"cpu": "50m", "memory": "64Mi"},
                "defaultRequest": {"cpu": "200m", "memory": "128Mi"},
                "default": {"cpu": "500m", "memory": "1G"},
                "max": {"cpu": "1500m", "memory": "2Gi"},
                "maxLimitRequestRatio": {"cpu": "7.5"},
            },
            "Pod": {
                "min": {"cpu": "250m"},
                "max": {"cpu": "4", "memory": "4Gi"},
                "maxLimitRequestRatio": {"memory": "3"},
            },
            "PersistentVolumeClaim": {"min": {"storage": "1G"}, "max": {"storage": "5Gi"}},
        }
        limits = []
        for kind, chance in (("Container", 85), ("Pod", 25), ("PersistentVolumeClaim", 30)):
            if self.chance(chance):
                fields = self.sample(list(offers[kind].items()), self.randint(1, 2))
                limits.append({"type": kind} | dict(fields))
        return {
            "apiVersion": "v1",
            "kind": "LimitRange",
            "metadata": {"name": "bounds"},
            "spec": {"limits": limits},
        }

    def pod_status(self, spec: Json) -> Json:
        status: Json = {"phase": self.choice(("Pending", "Running", "Running", "Succeeded", "Failed"))}
        if status["phase"] == "Running" and self.chance(30):
            resized = {"requests": {"cpu": self.choice(("100m", "3"))}, "limits": {"cpu": "3"}}
            name = self.choice(spec["containers"])["name"]
            allocated = {"cpu": self.choice(("100m", "2"))}
            status["containerStatuses"] = [
                {"name": name, "resources": resized, "allocatedResources": allocated}
            ]
            if self.chance(30):
                status["conditions"] = [
                    {"type": "PodResizePending", "status": "True", "reason": "Infeasible"}
                ]
        return status


def case(seed: int, number: int) -> Case:
    draw = _Draw(f"{seed}/{number}")
    kind = draw.choices(list(_OWN_KEYS), _KIND_WEIGHTS)[0]
    existing = [draw.item("Pod", f"pod{index}") for index in range(draw.randrange(4))]
    existing = [pod | {"status": draw.pod_status(pod["spec"])} for pod in existing]
    is_controller = kind in ("Deployment", "StatefulSet", "Job")
    if kind != "Pod" and not is_controller:
        existing += [draw.item(kind, f"old{index}") for index in range(draw.randrange(3))]
    update = kind == "Deployment" and draw.chance(45)
    if update:
        existing.append(draw.item(kind, "new0"))
        candidates = [draw.updated(existing[-1])]
    else:
        count = 1 if is_controller else draw.choice((1, 1, 1, 2, 3))
        candidates = [draw.item(kind, f"new{index}", risky=True) for index in range(count)]
    rules = [draw.quota(f"quota{index}", kind) for index in range(draw.choice((1, 1, 1, 2, 3)))]
    rules += [draw.limit_range()] if draw.chance(35) else []
    return Case(f"case-{number}", existing, rules, candidates, update)
