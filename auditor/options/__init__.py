"""Options, each declared and checked once for the command line and the library.

An option is a parameter whose annotation holds a `Flag`. `env_file` is `--env-file`.
"""

import os
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from inspect import signature
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, ParamSpec, TypeVar, get_args

import msgspec

from auditor.model.result import UsageError

if TYPE_CHECKING:
    from auditor.model.host import Endpoint
    from auditor.sources import ReadOptions

P = ParamSpec("P")
T = TypeVar("T")


class Flag(NamedTuple):
    help: str
    # With FILE in it, the option names an input, which `--output` spares.
    metavar: str | None = None
    between: tuple[float, float] | None = None


File = str | os.PathLike[str]
# For options that repeat.
Texts = str | Iterable[str] | None
Files = File | Iterable[File] | None
_PLAIN: dict[object, object] = {Texts: list[str], Files: list[str], File | None: str | None}

SECONDS = (0.1, 86_400)

Declarations = Annotated[Files, Flag("orch, Compose, Kubernetes or Nomad files, a folder, or -.", "FILE...")]
Dialect = Annotated[
    Literal["orch", "compose", "kubernetes", "nomad"] | None,
    Flag("Read the files as this, whatever they look like."),
]
EnvFile = Annotated[Files, Flag("As in Compose.", "FILE")]
Profile = Annotated[Texts, Flag("As in Compose.", "NAME")]
ProjectName = Annotated[str | None, Flag("As in Compose.", "NAME")]
FailOn = Annotated[
    Literal["error", "warning"] | None, Flag("The least severity that gives status 2. By default, error.")
]
Config = Annotated[File | None, Flag("The policy. By default .auditor.yaml, if it is here.", "FILE")]
# These repeat so that a second one is refused, where it would silently win.
Host = Annotated[Texts, Flag("The engine. By default, the docker CLI's.", "URL")]
Context = Annotated[Texts, Flag("A Docker context.", "NAME")]
KubeContext = Annotated[Texts, Flag("A context of kubectl's.", "NAME")]
Timeout = Annotated[float, Flag("Deadline for each engine call.", "SECONDS", SECONDS)]


def flags_of(function: Callable[..., object]) -> dict[str, tuple[Any, Flag]]:
    """Each option, with the type that it has on the command line."""
    parts = {name: get_args(annotation) for name, annotation in function.__annotations__.items()}
    return {
        name: (_PLAIN.get(each[0], each[0]), each[-1])
        for name, each in parts.items()
        if each and isinstance(each[-1], Flag)
    }


def spelled(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def checked(function: Callable[P, T]) -> Callable[P, T]:
    """Refuse a value that its annotation does not allow: a mistyped `fail_on` must not give a pass."""

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        given = signature(function).bind(*args, **kwargs)
        for name, (kind, flag) in flags_of(function).items():
            if name in given.arguments:
                given.arguments[name] = _checked(spelled(name), given.arguments[name], kind, flag)
        return function(*given.args, **given.kwargs)

    return call


def _checked(option: str, value: Any, kind: Any, flag: Flag) -> object:
    try:
        value = os.fspath(value) if isinstance(value, os.PathLike) else value
        value = msgspec.convert(many(value) if kind == list[str] else value, kind)
    except (TypeError, msgspec.ValidationError) as error:
        raise UsageError(f"{option} cannot take that value: {error}.") from None
    if flag.between and not flag.between[0] <= value <= flag.between[1]:
        raise UsageError(f"{option} takes {flag.between[0]} to {flag.between[1]}, not {value}.")
    return value


def many(given: Files) -> tuple[str, ...]:
    """The values of an option that repeats. A mapping stands for its KEY=VALUE pairs."""
    if isinstance(given, Mapping):
        return tuple(f"{key}={value}" for key, value in given.items())
    values = [given] if isinstance(given, str | os.PathLike) else given or ()
    return tuple(os.fspath(value) for value in values)


def reading(dialect: Dialect, env_file: Files, profile: Texts, project_name: str | None) -> "ReadOptions":
    # A scan with no file need not import the readers.
    from auditor.sources import ReadOptions

    return ReadOptions(dialect, many(env_file), many(profile), project_name)


def one_engine(host: Texts, context: Texts) -> tuple[str | None, str | None]:
    """The host or the context, of a command that works on one engine."""
    hosts, contexts = set(many(host)), set(many(context))
    if len(hosts) + len(contexts) > 1:
        raise UsageError("This command works on one engine. Give one --host or one --context.")
    # An unset shell variable must not stand for the default engine.
    if not all(name.strip() for name in hosts | contexts):
        raise UsageError("--host and --context each need a value, and one is empty.")
    return min(hosts, default=None), min(contexts, default=None)


def one_cluster(kube_context: Texts) -> str | None:
    contexts = set(many(kube_context))
    if len(contexts) > 1 or not all(map(str.strip, contexts)):
        raise UsageError("This command works on one cluster. Give one --kube-context, with a value.")
    return min(contexts, default=None)


def named_engine(host: Texts, context: Texts, kube_context: Texts = None) -> "Endpoint | None":
    from auditor.model.host import Endpoint
    from auditor.runtimes import named_endpoint

    if cluster := one_cluster(kube_context):
        if any(one_engine(host, context)):
            raise UsageError("--kube-context cannot go with --host or --context.")
        return Endpoint("", context=cluster, runtime="kubernetes")
    return named_endpoint(*one_engine(host, context))
