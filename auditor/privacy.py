"""Keep secrets out of output and records."""

import re

# A password may hold a `/`. An image's digest is the one other thing that follows a `:` and an `@`.
_CREDENTIALS = re.compile(r"(?<=://)(?:[^/\s:]*:\S{0,1024}@(?!sha256:)|[^/\s]*@)")
_ARGUMENT = re.compile(
    r"(?P<option>--[a-z-]+=)?(?P<scheme>[a-z][a-z+]*://)?(?P<rest>.*?)(?P<digest>@sha256:[0-9a-f]+)?",
    re.DOTALL | re.IGNORECASE,
)
# What follows a host where a port should, as when the `@` was left out; and a query.
_TAIL = re.compile(r"\A([^/:\[?]+:(?!\d*(?:[/?]|\Z))|[^?]*\?).+", re.DOTALL)
_HIDDEN = "***"


def without_credentials(text: str) -> str:
    """For prose that may quote a URL."""
    return _CREDENTIALS.sub("", text)


def masked(argument: str) -> str:
    """One whole argument or address, however mistyped, with `***` for what may be a password.

    Slashes stay, so that an address that was malformed still is.
    """
    parts = _ARGUMENT.fullmatch(argument)
    assert parts is not None
    option, scheme, rest, digest = parts.groups("")
    login, at, host = rest.rpartition("@")
    user = ""
    if scheme == "ssh://":
        user, colon, login = login.partition(":")
        user += colon
    if login and (user or ":" in login or (scheme and not login.startswith("/"))):
        login = re.sub(r"[^/]+", _HIDDEN, login)
    if scheme and not rest.startswith("/"):
        host = _TAIL.sub(rf"\1{_HIDDEN}", host)
    return f"{option}{scheme}{user}{login}{at}{host}{digest}"
