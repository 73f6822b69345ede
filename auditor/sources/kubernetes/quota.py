"""The candidates and the state of a Kubernetes quota review."""

from collections.abc import Sequence

from auditor.kubeapi.candidate import Candidate
from auditor.kubeapi.kinds import Autoscaler, PodMaker, replicas
from auditor.kubeapi.objects import Object
from auditor.model.result import Finding, InputError, Problem
from auditor.sources.dialects import recognise
from auditor.sources.documents import Document, SourceFile, documents
from auditor.sources.kubernetes.lint import lint, unread_kinds
from auditor.sources.kubernetes.listing import listed_objects
from auditor.sources.kubernetes.objects import Manifests
from auditor.sources.lint import MAX_REPLICAS


def read_candidates(documents: list[Document]) -> tuple[list[Candidate], list[Finding]]:
    """An amount that the server would refuse is left in, for the review to refuse in the server's words."""
    manifests = _checked(documents)
    if not manifests.objects:
        raise InputError(Problem("required", "The candidate is an empty list.", documents[0].file))
    findings = [*manifests.findings, *unread_kinds(manifests.objects)]
    for located in manifests.objects:
        if isinstance(located.item, PodMaker):
            findings += lint(located, located.item, located.item.name)
    return [Candidate(located.item, located.origin()) for located in manifests.objects], findings


def read_state(sources: Sequence[SourceFile]) -> tuple[list[Object], list[Finding]]:
    objects: list[Object] = []
    whole: list[Document] = []
    for source in sources:
        listed = listed_objects(source)
        if listed is not None and not any(map(_too_many, listed)):
            objects += listed
            continue
        found = documents(source)
        if not found:
            raise InputError(Problem("syntax", "The state is empty. Did kubectl fail?", source.name, 1))
        if not any(recognise(document) == "kubernetes" for document in found):
            message = "The candidate is for Kubernetes, and this state has no `apiVersion` and `kind`."
            raise InputError(found[0].problem("required", f"{message} Save it with `kubectl get -o json`."))
        whole += found
    manifests = _checked(whole)
    return objects + [located.item for located in manifests.objects], manifests.findings


def _too_many(item: Object) -> bool:
    if isinstance(item, Autoscaler):
        return item.spec.min_replicas > MAX_REPLICAS
    return isinstance(item, PodMaker) and replicas(item) > MAX_REPLICAS


def _checked(documents: list[Document]) -> Manifests:
    manifests = Manifests(documents)
    problems = manifests.problems + [
        located.problem(
            "limit",
            f"{located.item.name!r} is over the limit of {MAX_REPLICAS:,} replicas.",
            "spec",
            "replicas",
        )
        for located in manifests.objects
        if _too_many(located.item)
    ]
    if problems:
        raise InputError(*problems)
    return manifests
