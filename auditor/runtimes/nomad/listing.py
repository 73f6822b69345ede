"""What a cluster has: its allocations, the job at each one's version, the jobs as they are now, and nodes."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import partial
from typing import TypeVar

from auditor.judge.catalogue.scans import CLUSTER_UNREAD, FILTER_MATCHES_NOTHING
from auditor.lab.errors import NotFoundError, RefusedError
from auditor.model.result import Finding
from auditor.runtimes.nomad.client import Client
from auditor.runtimes.nomad.hidden import hidden_from
from auditor.runtimes.nomad.replies import Allocation, Node, OfJob, WholeAllocation
from auditor.runtimes.threads import as_they_finish
from auditor.sources.nomad.job import Job

K = TypeVar("K")
T = TypeVar("T")
# A namespace, and a job's ID.
JobKey = tuple[str, str]

_AT_ONCE = 8


class Listing:
    """Where one object could not be read, it is the reason instead. No `namespaces` means all."""

    def __init__(
        self, client: Client, namespaces: Sequence[str], declared: Iterable[JobKey], running: Container[str]
    ) -> None:
        """`running` has the allocations that have a container, whatever Nomad says of them."""
        self._client = client
        self._namespaces = namespaces
        self._all = self._listed("allocations", Allocation, resources="true")
        self.allocations = [
            each
            for each in self._all
            if each.is_wanted or each.id in running or (each.has_failed and "batch" not in each.job_type)
        ]
        # Those that wait for a node with room.
        self.blocked = self._jobs_with("evaluations", "blocked", status="blocked")
        keys = {*(each.job_key for each in self.allocations), *self.blocked, *declared}
        self.jobs = _each(self._job, sorted(keys))
        self.versions: dict[tuple[str, str, int], Job | str] = {
            (*key, job.version): job for key, job in self.jobs.items() if isinstance(job, Job)
        }
        older = {each.version_key: each for each in self.allocations if each.version_key not in self.versions}
        self.versions |= _each(lambda key: self._job_of(older[key]), list(older))
        self.rolling_out = self._jobs_with("deployments", "running") if older else set()
        nodes = {each.node_id for each in self.allocations}
        self.nodes = _each(partial(client.get, "node", reply=Node), sorted(nodes))

    def _listed(self, kinds: str, item: type[T], **query: str) -> list[T]:
        """Asked for by name, a namespace is given whole or refused."""
        names = self._namespaces or ["*"]
        return [each for name in names for each in self._client.listed(kinds, item, namespace=name, **query)]

    def _jobs_with(self, kinds: str, wanted: str, **query: str) -> set[JobKey]:
        return {(e.namespace, e.job_id) for e in self._listed(kinds, OfJob, **query) if e.status == wanted}

    def _job(self, key: JobKey) -> Job | None:
        try:
            return self._client.get("job", key[1], Job, namespace=key[0])
        except NotFoundError:
            return None

    def _job_of(self, allocation: Allocation) -> Job | str:
        job = self._client.get(
            "allocation", allocation.id, WholeAllocation, namespace=allocation.namespace
        ).job
        return job if job.version == allocation.job_version else "it was updated as it was being read"

    def gaps(self, asked: Sequence[str]) -> Iterator[Finding]:
        """What a short list may hide. `asked` has the namespaces that must not be empty."""
        for (namespace, name), job in self.jobs.items():
            if isinstance(job, str):
                message = (
                    f"The job {name} in {namespace} was not read, so a missing allocation may go unseen."
                )
                yield CLUSTER_UNREAD(f"{message} {job}", "Scan again.")
        for name in sorted(
            set(asked) - {each.namespace for each in self._all} - {n for n, _ in self.blocked}
        ):
            message = f"The namespace {name} has no allocation."
            yield FILTER_MATCHES_NOTHING(message, "Check it with `nomad namespace list`.")
        if not self._namespaces:
            yield from hidden_from(self._client, {each.namespace for each in self._all})


def _each(read: Callable[[K], T], keys: Sequence[K]) -> dict[K, T | str]:
    """Only a refusal is let by: an agent that has stopped answering is asked no more."""

    def attempt(key: K) -> tuple[K, T | str]:
        try:
            return key, read(key)
        except RefusedError as error:
            return key, str(error)

    answers = dict(as_they_finish(attempt, keys, _AT_ONCE))
    return {key: answers[key] for key in keys}
