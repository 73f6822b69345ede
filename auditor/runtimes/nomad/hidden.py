"""Find the namespaces that Nomad leaves out of a list of all, which it does without a word."""

from collections.abc import Iterator, Set

from auditor.judge.catalogue.scans import CLUSTER_UNREAD
from auditor.lab.errors import NotFoundError, RefusedError
from auditor.model.result import Finding
from auditor.naming import listed
from auditor.runtimes.nomad.client import FORBIDDEN, Client
from auditor.runtimes.nomad.replies import Allocation, Named, Policy

# No policy names it, so only a token for every namespace may list it.
_ANY_NAMESPACE = "_auditor_"
_ACLS_ARE_OFF = 400
_NAME_THEM = "Name those to scan with --namespace"


def hidden_from(client: Client, seen: Set[str]) -> Iterator[Finding]:
    """`seen` has the namespaces whose allocations were listed."""
    if not _may_read(client, _ANY_NAMESPACE):
        yield CLUSTER_UNREAD(
            "The token may read only some namespaces, and Nomad leaves the others out without a word.",
            f'{_NAME_THEM}, or use a token that has `read-job` in `namespace "*"`.',
        )
        return
    try:
        # A rule that names a namespace overrides that for all. A pattern matches itself.
        denied = [name for name in sorted(_named_in_policies(client) - seen) if not _may_read(client, name)]
    except RefusedError as error:
        if error.http_status != _ACLS_ARE_OFF:
            yield CLUSTER_UNREAD(
                f"The token's policies were not read (HTTP {error.http_status}), and may hide a namespace.",
                f"{_NAME_THEM}.",
            )
        return
    if denied:
        yield CLUSTER_UNREAD(
            f"A policy of the token hides the namespace {listed(denied)}, so nothing in it was checked.",
            f"{_NAME_THEM}, or use a token that has `read-job` there too.",
        )


def _named_in_policies(client: Client) -> set[str]:
    """Any token may read its own policies, and those of its roles."""
    names: set[str] = set()
    for each in client.listed("acl/policies", Named):
        try:
            rules = client.get("acl/policy", each.name, Policy).rules
        except NotFoundError:
            continue
        names.update(rule.name for rule in rules.namespaces or ())
    return names - {"*"}


def _may_read(client: Client, namespace: str) -> bool:
    try:
        client.listed("allocations", Allocation, namespace=namespace)
    except RefusedError as error:
        if error.http_status != FORBIDDEN:
            raise
        return False
    return True
