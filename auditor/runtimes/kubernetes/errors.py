"""The ways in which a call to a cluster fails."""

import re

import msgspec

from auditor.lab import errors
from auditor.privacy import without_credentials

# The API server words this, whichever authoriser said no.
_MISSING_RIGHT = re.compile(
    r'cannot (\w+) resource "([^"]+)" in API group "([^"]*)"(?: in the namespace "([^"]+)")?'
)
_NAMED_SECRET = re.compile(
    r"""((?:token|password|secret|key|key-data)["']?\s*[:=]\s*|\b(?:bearer|basic)\s+)("[^"]*"|\S+)""",
    re.IGNORECASE,
)
_WORD = re.compile(r"""[^\s"'`]+""")
_RANDOM_LOOKING = re.compile(r"(?=[A-Za-z]{0,15}\d)[A-Za-z\d]{16}")
_CHARACTERS_SHOWN = 600


class ClusterError(errors.EngineError):
    category = "cluster"


class UnreachableError(ClusterError, errors.UnreachableError):
    """No reply came, so a write may or may not have been made."""


class TimedOutError(UnreachableError, errors.TimedOutError):
    """A write may yet be made."""


class RefusedError(ClusterError, errors.RefusedError):
    """The answer was an error."""


class ForbiddenError(RefusedError):
    """A right is missing. A refusal by an admission rule is a plain `RefusedError`."""

    def __init__(self, verb: str, resource: str, group: str = "", namespace: str | None = None) -> None:
        name = f"{resource}.{group}" if group else resource
        scope = f"in the namespace {namespace}" if namespace else "across the cluster"
        super().__init__(403, f"The permission to {verb} {name} {scope} is missing.")
        self.verb = verb
        self.resource = resource
        self.group = group
        self.namespace = namespace


class NotFoundError(RefusedError):
    pass


class UnavailableError(RefusedError):
    """The server is overloaded or failing, or cannot reach the kubelet that was asked for."""


class ExpiredError(RefusedError):
    """A list cannot be read to its end."""

    def __init__(self, resume: str) -> None:
        super().__init__(410, "The cluster dropped a list before all of it was read. Try again.")
        # Goes on from the same place, in a newer state of the cluster. It may be empty.
        self.resume = resume


class ListMetadata(msgspec.Struct):
    resume: str = msgspec.field(name="continue", default="")


class _Status(msgspec.Struct):
    message: str
    code: int
    metadata: ListMetadata = msgspec.field(default_factory=ListMetadata)


def refusal(peer: str, http_status: int, body: bytes) -> RefusedError:
    try:
        status = msgspec.json.decode(body, type=_Status)
    except (msgspec.DecodeError, UnicodeError):
        status = None
    said = without_credentials(status.message) if status else quotable(body)
    message = f"{peer} answered HTTP {http_status}: {said or 'no reason given'}"
    if http_status == 401:
        return RefusedError(401, f"{peer} does not accept these credentials. Log in again.")
    if http_status == 403 and (right := _MISSING_RIGHT.search(said)):
        return ForbiddenError(*right.groups())
    # A gateway's own 404 does not show that an object is gone.
    if http_status == 404 and status:
        return NotFoundError(404, message)
    if http_status == 410:
        return ExpiredError(status.metadata.resume if status else "")
    return (UnavailableError if http_status == 429 or http_status >= 500 else RefusedError)(
        http_status, message
    )


def quotable(output: bytes) -> str:
    """The end of what kubectl, a login plugin or a gateway said, on one line, with likely secrets hidden."""
    text = output[-100 * _CHARACTERS_SHOWN :].decode(errors="replace")
    text = "".join(each if each.isprintable() else " " for each in text)
    text = _NAMED_SECRET.sub(r"\1[hidden]", without_credentials(text))
    text = _WORD.sub(lambda word: "[hidden]" if _RANDOM_LOOKING.search(word[0]) else word[0], text)
    return " ".join(text.split())[-_CHARACTERS_SHOWN:]
