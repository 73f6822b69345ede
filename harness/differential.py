"""Compare `auditor quota` with a real API server and its controllers, on seeded cases.

Run as `python -m harness.differential [--cases N] [--seed N]`. Without a seed it draws a fresh one.
"""

import argparse
import json
import re
import secrets
import shutil
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from auditor.jobs.quota import review_quota
from auditor.model.quota import QuotaReview
from auditor.runtimes.kubernetes.client import Client
from auditor.runtimes.kubernetes.errors import RefusedError
from auditor.units.kubernetes import Quantity
from harness.clusters import disposable_cluster, wait_for
from harness.quota_cases import CLUSTER_OBJECTS, Case, Json, case

_CONTROLLERS = ("Deployment", "StatefulSet", "Job")
_RUNNING = ("resourcequota", "deployment", "replicaset", "statefulset", "job")
_LISTED = {
    "v1": ("ResourceQuota", "LimitRange", "Pod", "PersistentVolumeClaim", "Service", "ConfigMap"),
    "apps/v1": ("Deployment", "ReplicaSet"),
}
# Controllers retry a refused pod after a pause, so only a long quiet shows that they are done.
_QUIET_SECONDS = 12
_READY = {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}
_REASONS = ("exceeded quota", "must specify", "is invalid", "usage per", "ratio per", "Class")


@dataclass
class Answer:
    """What the server did with one case."""

    state: list[Json] = field(default_factory=list)
    # For each candidate, every refusal seen. None at all means that it got in.
    refusals: list[list[str]] = field(default_factory=list)
    pods: int = 0
    used_after: dict[str, Json] = field(default_factory=dict)


class _KubectlDumper(yaml.SafeDumper):
    """Quotes text such as 5e9, which is a number to kubectl."""


_KubectlDumper.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[0-9]+e-?[0-9]+$"), "0123456789")


def _path(version: str, kind: str, namespace: str | None = None) -> str:
    scope = f"/namespaces/{namespace}" if namespace else ""
    plural = f"{kind.lower()}es" if kind.endswith("s") else f"{kind.lower()}s"
    return f"/{'apis' if '/' in version else 'api'}/{version}{scope}/{plural}"


def _expect(server: Client, method: str, path: str, body: object = None) -> Any:
    media = "application/merge-patch+json" if method == "PATCH" else "application/json"
    return json.loads(server.send(method, path, body=body, media=media))


def _send(server: Client, method: str, path: str, body: object) -> tuple[bool, Any]:
    """Whether the server took it, and its reply."""
    try:
        return True, _expect(server, method, path, body)
    except RefusedError as error:
        return False, {"message": str(error).partition(": ")[2]}


def _by_namespace(server: Client, version: str, kind: str) -> dict[str, list[Json]]:
    found: dict[str, list[Json]] = {}
    for item in _expect(server, "GET", _path(version, kind))["items"]:
        found.setdefault(item["metadata"]["namespace"], []).append(
            {"apiVersion": version, "kind": kind} | item
        )
    return found


def _settle(server: Client) -> None:
    """Play the kubelet, by making each controller's pods ready, until no pod comes or goes."""
    seen: set[str] = set()
    changed = time.monotonic()
    while time.monotonic() - changed < _QUIET_SECONDS:
        pods = [pod["metadata"] for pod in _expect(server, "GET", "/api/v1/pods?labelSelector=app")["items"]]
        for pod in pods:
            if pod["uid"] not in seen:
                _send(server, "PATCH", f"{_path('v1', 'Pod', pod['namespace'])}/{pod['name']}/status", _READY)
        if seen != (seen := {pod["uid"] for pod in pods}):
            changed = time.monotonic()
        time.sleep(0.5)


def _prepare(server: Client, cases: list[Case]) -> None:
    for item in CLUSTER_OBJECTS:
        _expect(server, "POST", _path(item["apiVersion"], item["kind"]), item)
    for each in cases:
        _expect(server, "POST", "/api/v1/namespaces", {"metadata": {"name": each.namespace}})
    for each in cases:
        for item in each.existing:
            path = _path(item["apiVersion"], item["kind"], each.namespace)
            _expect(server, "POST", path, item)
            if "status" in item:
                _expect(
                    server, "PATCH", f"{path}/{item['metadata']['name']}/status", {"status": item["status"]}
                )
    _settle(server)
    for each in cases:
        for item in each.rules:
            _expect(server, "POST", _path("v1", item["kind"], each.namespace), item)

    def counted() -> bool:
        quotas = _expect(server, "GET", "/api/v1/resourcequotas")["items"]
        return all(quota["status"].get("used", {}).keys() == quota["spec"]["hard"].keys() for quota in quotas)

    wait_for("every quota's status", counted)
    # The admission plugins read from caches, which follow a moment later.
    time.sleep(2)


def ask_server(server: Client, cases: list[Case]) -> dict[str, Answer]:
    _prepare(server, cases)
    answers = {each.namespace: Answer() for each in cases}
    for version, kinds in _LISTED.items():
        for kind in kinds:
            for namespace, items in _by_namespace(server, version, kind).items():
                answers.get(namespace, Answer()).state += items
    for each in cases:
        for item in each.candidates:
            path = _path(item["apiVersion"], item["kind"], each.namespace)
            method, path = ("PUT", f"{path}/{item['metadata']['name']}") if each.update else ("POST", path)
            taken, reply = _send(server, method, path, item)
            answers[each.namespace].refusals.append([] if taken else [reply["message"]])
    _settle(server)
    pods, events = _by_namespace(server, "v1", "Pod"), _by_namespace(server, "v1", "Event")
    quotas, sets = (
        _by_namespace(server, "v1", "ResourceQuota"),
        _by_namespace(server, "apps/v1", "ReplicaSet"),
    )
    for each in cases:
        answer, name = answers[each.namespace], each.namespace
        answer.used_after = {quota["metadata"]["name"]: quota["status"]["used"] for quota in quotas[name]}
        made = [pod for pod in pods.get(name, ()) if pod["metadata"]["name"].startswith("new")]
        if each.update and each.candidates[0]["spec"]["template"] != each.existing[-1]["spec"]["template"]:
            old = {item["metadata"]["uid"] for item in answer.state}
            new = {item["metadata"]["uid"] for item in sets[name]} - old
            made = [pod for pod in made if pod["metadata"]["ownerReferences"][0]["uid"] in new]
        answer.pods = len(made)
        if each.candidates[0]["kind"] in _CONTROLLERS:
            answer.refusals[0] += [
                event["message"] for event in events.get(name, ()) if event["type"] == "Warning"
            ]
    return answers


def _wording(message: str) -> list[str]:
    """Without what is left to chance: a generated name, the order of a list, and the notation of a sum."""
    reason = re.split(r'" is (?:forbidden|invalid): ', message)[-1]
    if used := re.search(r"used: (\S+),", reason):
        exact = re.sub(r"(?<==)[^,]+", lambda amount: str(Quantity.parse(amount[0]).milli), used[1])
        reason = reason.replace(used[0], exact)
    return sorted(reason[1:-1].split(", ")) if reason.startswith("[") else [reason]


def _names_another_quota(review: QuotaReview, ours: str, theirs: str) -> bool:
    """Of several quotas that refuse, the server names any. The review must show that one refusing too."""
    named = re.search(r"(exceeded|failed) quota: (\w+)(?:, requested: (\S+),|: must specify (.*))", theirs)
    if named is None or f"{named[1]} quota: " not in ours or f"quota: {named[2]}" in ours:
        return False
    rows = next(quota.rows for quota in review.quotas if quota.name == named[2])
    if named[3]:
        return set(re.findall(r"([^,=]+)=", named[3])) <= {
            row.key for row in rows if row.verdict == "exceeds"
        }
    return set(re.findall(r"(\S+) for:", named[4])) <= {row.key for row in rows if row.unspecified}


def disagreements(review: QuotaReview, answer: Answer) -> Iterator[str]:
    if review.replicas_admitted != answer.pods:
        yield f"{review.replicas_admitted} pods against the server's {answer.pods}"
    for candidate, refusals in zip(review.candidates, answer.refusals, strict=True):
        ours = candidate.message
        if ours:
            agrees = any(
                _wording(ours) == _wording(each) or _names_another_quota(review, ours, each)
                for each in refusals
            )
        else:
            # A controller may be refused on its way, until the pods that it deletes are counted out.
            agrees = not refusals or (candidate.kind in _CONTROLLERS and answer.pods == candidate.replicas)
        if not agrees:
            yield f"{candidate.name}: refusal {ours!r} against the server's {refusals[-2:]}"
    for quota in review.quotas:
        for row in quota.rows:
            if row.used not in (None, row.computed):
                yield f"{quota.name} {row.key}: computed {row.computed} against the server's {row.used}"
            computed, asked, released = (
                Quantity.parse(text or "0") for text in (row.computed, row.candidate, row.released)
            )
            expected, after = computed + asked - released, answer.used_after[quota.name][row.key]
            if review.admitted and expected != Quantity.parse(after):
                yield f"{quota.name} {row.key}: {expected} afterwards against the server's {after}"


def ask_auditor(each: Case, answer: Answer, folder: Path, number: int) -> QuotaReview:
    """The state goes in as JSON, as YAML, or with its quotas as plain manifests, in turn."""
    folder.mkdir()
    state = [*CLUSTER_OBJECTS, *answer.state]
    if number % 3 == 2:
        state = [item | {"status": {}} if item["kind"] == "ResourceQuota" else item for item in state]
    listing = {"apiVersion": "v1", "items": state, "kind": "List", "metadata": {"resourceVersion": ""}}
    state_file = folder / ("state.yaml" if number % 3 == 1 else "state.json")
    state_file.write_text(
        yaml.dump(listing, Dumper=_KubectlDumper) if number % 3 == 1 else json.dumps(listing)
    )
    (folder / "candidates.yaml").write_text(yaml.dump_all(each.candidates, Dumper=_KubectlDumper))
    return review_quota([str(folder / "candidates.yaml")], [str(state_file)], namespace=each.namespace)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=500)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**9))
    options = parser.parse_args()
    cases = [case(options.seed, number) for number in range(options.cases)]
    with disposable_cluster([], controllers=_RUNNING) as cluster:
        server = cluster.client
        version = _expect(server, "GET", "/version")["gitVersion"]
        print(f"Seed {options.seed}: {len(cases)} cases against kube-apiserver {version}.", flush=True)
        answers = ask_server(server, cases)

    folder = Path(tempfile.mkdtemp(prefix="auditor-differential-"))
    outcomes: Counter[str] = Counter()
    failed = 0
    for number, each in enumerate(cases):
        answer, files = answers[each.namespace], folder / each.namespace
        review = ask_auditor(each, answer, files, number)
        outcomes[
            next((reason for reason in _REASONS if reason in review.message), review.message or "admitted")
        ] += 1
        if found := list(disagreements(review, answer)):
            failed += 1
            print(f"{files}:", *found, sep="\n  ")
        else:
            shutil.rmtree(files)
    if not failed:
        folder.rmdir()
    print("Outcomes:", ", ".join(f"{count} {outcome!r}" for outcome, count in outcomes.most_common()))
    print(f"{len(cases) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
