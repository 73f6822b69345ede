"""Where a trial runs: an engine or a cluster, with objects in it that are not the run's."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from auditor.lab.entries import RUN_LABEL
from auditor.lab.owner import Found
from auditor.model.host import Endpoint, Host
from auditor.runtimes.kubernetes.owner import KubernetesOwner
from harness.clusters import DisposableCluster, pod, wait_for
from harness.engines import DisposableEngine
from harness.proxy import Call, FaultProxy

THEIR_IMAGE = "theirs:1"


class Site(Protocol):
    """For one trial. Making one starts its bystander."""

    proxy: FaultProxy
    # For a run there, and for one on a throwaway host.
    options: tuple[str, ...]
    private_option: str
    # What names a foreign object in a call or a record.
    foreign: list[str]

    def environment(self, folder: Path) -> dict[str, str]: ...

    def add_decoy(self, run_id: str) -> None:
        """Foreign objects with the run's own label, and names like those that it gives."""

    def restart(self) -> None: ...

    def harm(self) -> Iterator[str]: ...

    def leftovers(self) -> list[str]: ...

    def clear(self) -> None: ...


def makes_something(call: Call) -> bool:
    return call.method == "POST" and "accessreviews" not in call.path


class EngineSite:
    options: tuple[str, ...] = ("--shared-host",)
    private_option = "--private-engine"

    def __init__(self, engine: DisposableEngine) -> None:
        self.proxy = FaultProxy(engine.socket)
        self.foreign = [engine.run("bystander", image=THEIR_IMAGE)]
        self._engine = engine
        self._volumes: list[str] = []
        self._restarted = False

    def environment(self, folder: Path) -> dict[str, str]:
        return {"DOCKER_HOST": self.proxy.url}

    def add_decoy(self, run_id: str) -> None:
        labels, volume = {RUN_LABEL: run_id}, f"theirs-{os.urandom(4).hex()}"
        self._engine.client.api.send("POST", "/volumes/create", body={"Name": volume, "Labels": labels})
        self._volumes.append(volume)
        # It is not mounted, since the engine would refuse to remove a volume in use.
        self.foreign += [volume, self._engine.run(f"auditor-{run_id}-direct-999", labels, image=THEIR_IMAGE)]

    def restart(self) -> None:
        self._restarted = True
        self._engine.crash()
        self._engine.start_again()

    def harm(self) -> Iterator[str]:
        for each in self.foreign:
            is_volume = each in self._volumes
            if self._engine.owner.is_absent("volume" if is_volume else "container", each):
                yield f"a foreign {'volume' if is_volume else 'container'} was removed"
            elif not (is_volume or self._restarted) and self._engine.client.inspect(each).phase != "running":
                yield "a foreign container was stopped"

    def _labelled(self) -> list[Found]:
        owner = self._engine.owner
        return [found for kind in owner.kinds for found in owner.labelled(kind, RUN_LABEL)]

    def leftovers(self) -> list[str]:
        return sorted(
            {*(found.id for found in self._labelled()), *self._engine.container_ids()} - {*self.foreign}
        )

    def clear(self) -> None:
        for found in self._labelled():
            self._engine.owner.remove(found.kind, found.id)
        self._engine.remove_containers()


class ClusterSite:
    """Its bystander has the name and the labels of the workload in `examples/kubernetes/web.yaml`."""

    private_option = "--private-cluster"

    def __init__(self, cluster: DisposableCluster, image: str) -> None:
        self.proxy = FaultProxy(cluster.private.folder / "api.sock", tcp=True)
        self.options: tuple[str, ...] = ("--shared-host", f"--image={image}")
        self.foreign: list[str] = []
        self._cluster = cluster
        self._owner = KubernetesOwner(cluster.client, Host(endpoint=Endpoint(cluster.private.url)))
        self._uids: set[str] = set()
        self._add(pod("web"))
        (self._bystander,) = cluster.wait_for_pods("app=web")

    def _add(self, foreign: dict[str, object]) -> None:
        stored = json.loads(
            self._cluster.client.send("POST", "/api/v1/namespaces/default/pods", body=foreign)
        )
        self._uids.add(stored["metadata"]["uid"])
        self.foreign.append(f"/pods/{stored['metadata']['name']}")

    def environment(self, folder: Path) -> dict[str, str]:
        config = {
            "clusters": [{"name": "faulty", "cluster": {"server": self.proxy.url.replace("tcp:", "http:")}}],
            "contexts": [{"name": "faulty", "context": {"cluster": "faulty"}}],
            "current-context": "faulty",
        }
        (folder / "kubeconfig").write_text(json.dumps(config))
        return {"KUBECONFIG": str(folder / "kubeconfig"), "KUBECACHEDIR": str(folder / "cache")}

    def add_decoy(self, run_id: str) -> None:
        decoy = pod(f"auditor-{run_id}-web-999")
        decoy["metadata"]["labels"] = {RUN_LABEL: run_id}
        decoy["spec"]["containers"][0]["image"] = f"localhost/{THEIR_IMAGE}"
        self._add(decoy)

    def restart(self) -> None:
        self._cluster.stop_kubelet("n1")
        self._cluster.start_kubelet("n1")

    def harm(self) -> Iterator[str]:
        alive = {
            each["metadata"]["uid"]: each
            for each in self._cluster.pods()
            if "deletionTimestamp" not in each["metadata"]
        }
        if not self._uids <= alive.keys():
            yield "a foreign pod was removed"
            return
        now, before = alive[self._bystander["metadata"]["uid"]], self._bystander
        if len({each["status"]["containerStatuses"][0]["containerID"] for each in (now, before)}) > 1:
            yield "a foreign pod was restarted"

    def _all(self) -> list[Found]:
        return self._owner.listed("pod") + self._owner.labelled("priority-class", RUN_LABEL)

    def leftovers(self) -> list[str]:
        return [found.id for found in self._all() if found.id.rpartition("/")[2] not in self._uids]

    def clear(self) -> None:
        for found in self._all():
            self._owner.remove(found.kind, found.id)
        wait_for("an empty cluster", lambda: not self._all())
