"""How much memory a command line and its environment permit, by each program's own precedence.

Both may hold secrets. Only a fixed name and a number leave this module.
"""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence

from auditor.model.instance import Command
from auditor.model.usage import MemorySetting

_JAVA_BEFORE, _JAVA_AFTER = ("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS"), "_JAVA_OPTIONS"
_DOTNET = ("DOTNET_GCHeapHardLimit", "COMPlus_GCHeapHardLimit")
VARIABLES = frozenset((*_JAVA_BEFORE, _JAVA_AFTER, "NODE_OPTIONS", "GOMEMLIMIT", *_DOTNET))

_PROGRAMS = {
    "java": "java",
    **dict.fromkeys(("node", "nodejs"), "node"),
    **dict.fromkeys(("postgres", "postmaster"), "postgres"),
    **dict.fromkeys(("redis-server", "valkey-server"), "redis"),
}
# They run on Node, and take none of its arguments.
_NODE_TOOLS = ("npm", "npx", "yarn", "pnpm")
_SHELLS = ("sh", "bash", "ash", "dash")
_WRAPPER = re.compile(r"exec|env|nohup|tini(-static)?|dumb-init|docker-init|(docker-)?entrypoint\.sh|--")
# Options whose value is the next word.
_JAVA_VALUED = re.compile(
    r"-cp|-classpath|-p|--(class-path|(upgrade-)?module-path|add-\w+|limit-modules|patch-module|source"
    r"|enable-native-access)"
)
_NODE_VALUED = re.compile(
    r"-[repC]|-pe|--(require|import|(experimental-)?loader|eval|print|conditions|title|env-file|inspect-port)"
)
_BINARY = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}
_REDIS_UNITS = {
    "": 1,
    "b": 1,
    "k": 10**3,
    "m": 10**6,
    "g": 10**9,
    "kb": 1 << 10,
    "mb": 1 << 20,
    "gb": 1 << 30,
}
_POSTGRES_UNITS = {"": 8192, "b": 1, "kb": 1 << 10, "mb": 1 << 20, "gb": 1 << 30, "tb": 1 << 40}
_GO_UNITS = {"": 1, "b": 1, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40}
_MAX_HEAP, _OLD_SPACE = "-Xmx", "--max-old-space-size"
_MOST_SCRIPT_CHARACTERS = 10_000


def relevant(assignments: Iterable[str]) -> dict[str, str]:
    """Of `NAME=value` texts, the few that bear on memory."""
    pairs = (each.partition("=") for each in assignments)
    return {name: value for name, _, value in pairs if name in VARIABLES}


def _size(text: str, units: Mapping[str, int]) -> int | None:
    found = re.fullmatch(r"([0-9]{1,19}) ?([a-z]*)", text.lower())
    amount = int(found[1]) * units.get(found[2], 0) if found else 0
    return amount if 0 < amount < 1 << 62 else None


def ceiling(name: str, amount: int | None) -> tuple[MemorySetting, ...]:
    return (MemorySetting(name, amount, needs_room=False),) if amount else ()


def tmpfs_settings(options: str) -> tuple[MemorySetting, ...]:
    sizes = [each.removeprefix("size=") for each in options.split(",") if each.startswith("size=")]
    return ceiling("a tmpfs `size`", _size(sizes[-1], _BINARY)) if sizes else ()


def _name(word: str) -> str:
    return word.partition(" ")[0].rpartition("/")[2]


def program_of(command: Command) -> str | None:
    first = _name(command.words[0]) if command.words else ""
    return _PROGRAMS.get(first) or _PROGRAMS.get(_name(command.executable))


def declared_settings(declared: Command, host_memory: int | None = None) -> tuple[MemorySetting, ...]:
    """From what a container is told to run. Its image's entrypoint may come before that."""
    commands = list(_unwrapped(declared))
    found = [each for command in commands for each in _of_program(command, host_memory)]
    first = declared.words[0] if declared.words else "-"
    if first.startswith("-"):
        # The official images put their own program before such arguments.
        found += (*_postgres(declared.words), *_redis(declared.words))
    if first.startswith("-") or not commands or any(each.words[0].endswith(".sh") for each in commands):
        for words in (("java",), ("node",)) if not found else ():
            guessed = _of_program(Command(words, declared.environment), host_memory)
            found += [MemorySetting(each.name, each.amount, certain=False) for each in guessed if each.amount]
    return tuple(dict.fromkeys((*found, *_of_variables(declared.environment))))


def running_settings(
    running: Sequence[Command], declared: Command, host_memory: int | None
) -> tuple[MemorySetting, ...]:
    found: list[MemorySetting] = []
    for index, command in enumerate(running):
        program = program_of(command)
        if index == 0 and program is None and not command.executable and declared.words:
            program = _PROGRAMS.get(_name(declared.words[0]))
        # These write a title over their arguments.
        retitled = program == "redis" or (program == "node" and _name(command.words[0]) not in _PROGRAMS)
        if retitled:
            started = (each.words for each in _unwrapped(declared) if program_of(each) == program)
            words = next(started, command.words[:1])
            command = Command(words, command.environment, "redis-server" if program == "redis" else "node")
        found += (*_of_program(command, host_memory), *_of_variables(command.environment))
    return tuple(dict.fromkeys(found))


def may_have_settings(declared: Command) -> bool:
    """Whether it is worth asking what really runs."""
    text = " ".join(declared.words)
    return bool(declared.environment) or any(name in text for name in (*_PROGRAMS, *_NODE_TOOLS))


def _unwrapped(command: Command) -> Iterator[Command]:
    """The programs that it starts, through `sh -c`, `env` and the like."""
    words, environment = command.words, dict(command.environment)
    start = 0
    while start < len(words) and (_WRAPPER.fullmatch(_name(words[start])) or re.match(r"\w+=", words[start])):
        environment |= relevant(words[start : start + 1])
        start += 1
    words = words[start:]
    if len(words) > 2 and _name(words[0]) in _SHELLS and re.fullmatch(r"-[a-z]*c[a-z]*", words[1]):
        for simple in _simple_commands(words[2]):
            if simple[0] == "export":
                environment |= relevant(simple)
            else:
                yield from _unwrapped(Command(simple, environment))
    elif words:
        yield Command(words, environment)


def _simple_commands(script: str) -> list[tuple[str, ...]]:
    if len(script) > _MOST_SCRIPT_CHARACTERS:
        return []
    lexer = shlex.shlex(script.replace("\\\n", "").replace("\n", "\n;"), posix=True, punctuation_chars=";&|")
    lexer.whitespace_split = True
    commands: list[list[str]] = [[]]
    try:
        for word in lexer:
            if word and not word.strip(";&|"):
                commands.append([])
            else:
                commands[-1].append(word)
    except ValueError:
        return []
    return [tuple(each) for each in commands if each]


def _of_program(command: Command, host_memory: int | None) -> Iterator[MemorySetting]:
    program, arguments = program_of(command), command.words[1:]
    if program == "java":
        yield from _java(arguments, command.environment, host_memory)
    elif program == "node":
        yield from _node(arguments, command.environment)
    elif program == "postgres":
        yield from _postgres(arguments)
    elif program == "redis":
        yield from _redis(arguments)
    elif command.words and _name(command.words[0]) in _NODE_TOOLS:
        yield from _node((), command.environment)


def _options(arguments: Sequence[str], valued: re.Pattern[str]) -> Iterator[str]:
    """Those before the main class or the script. What follows that is the application's own."""
    words = iter(arguments)
    for word in words:
        if word == "--" or not word.startswith(("-", "@", "$", "`")):
            return
        yield word
        if valued.fullmatch(word):
            next(words, None)
        elif word.startswith("--module="):
            return


def _words(environment: Mapping[str, str], name: str) -> list[str]:
    return [word.strip("\"'") for word in environment.get(name, "").split()]


def _java(
    arguments: Sequence[str], environment: Mapping[str, str], host_memory: int | None
) -> Iterator[MemorySetting]:
    before = [word for name in _JAVA_BEFORE for word in _words(environment, name)]
    flags: dict[str, str] = {}
    for option in (*before, *_options(arguments, _JAVA_VALUED), *_words(environment, _JAVA_AFTER)):
        if option.startswith(("@", "$", "`", "-XX:VMOptionsFile")):
            # It may set anything, so only an -Xmx that comes later is known to hold.
            flags = {"MaxHeapSize": "not known"}
        elif option.startswith(_MAX_HEAP):
            flags["MaxHeapSize"] = option.removeprefix(_MAX_HEAP)
        elif found := re.fullmatch(r"-XX:([-+]?)(\w+)=?(.*)", option):
            flags[found[2]] = found[1] or found[3]
    given = re.fullmatch(r"[0-9]{1,3}(\.[0-9]{0,9})?", flags.get("MaxRAMPercentage", "25"))
    share = float(given[0]) / 100 if given else 0
    if "MaxHeapSize" in flags:
        yield MemorySetting(_MAX_HEAP, _size(flags["MaxHeapSize"], _BINARY))
    elif share and (memory := _size(flags.get("MaxRAM", ""), _BINARY)):
        yield MemorySetting("-XX:MaxRAM", int(memory * share) or None)
    elif share and host_memory and flags.get("UseContainerSupport") == "-":
        yield MemorySetting("-XX:-UseContainerSupport", int(host_memory * share))
    else:
        yield MemorySetting(_MAX_HEAP, None)


def _node(arguments: Sequence[str], environment: Mapping[str, str]) -> Iterator[MemorySetting]:
    amount = None
    options = [*_words(environment, "NODE_OPTIONS"), *_options(arguments, _NODE_VALUED)]
    for option in options:
        name, _, value = option.replace("_", "-").partition("=")
        if name == _OLD_SPACE:
            amount = _size(value, {"": 1 << 20})
        elif option.startswith(("$", "`")):
            amount = None
    by_share = any(option.startswith(f"{_OLD_SPACE}-percentage") for option in options)
    yield MemorySetting(_OLD_SPACE, None if by_share else amount)


def _postgres(arguments: Sequence[str]) -> Iterator[MemorySetting]:
    found = re.findall(r"(?:^| )(?:(?:-c ?|--)shared[-_]buffers=|-B ?)(\S+)", " ".join(arguments))
    if found and (amount := _size(found[-1], _POSTGRES_UNITS)):
        yield MemorySetting("shared_buffers", amount)


def _redis(arguments: Sequence[str]) -> Iterator[MemorySetting]:
    found = re.findall(r"(?:^| )--maxmemory (\S+)", " ".join(arguments))
    if found and (amount := _size(found[-1], _REDIS_UNITS)):
        yield MemorySetting("the --maxmemory that it was started with", amount)


def _of_variables(environment: Mapping[str, str]) -> Iterator[MemorySetting]:
    """A program in Go or .NET goes by any name, so its variable has to speak for it."""
    if amount := _size(environment.get("GOMEMLIMIT", ""), _GO_UNITS):
        yield MemorySetting("GOMEMLIMIT", amount, needs_room=False)
    for name in [name for name in _DOTNET if name in environment][:1]:
        if re.fullmatch(r"(0x)?[0-9a-f]{1,15}", environment[name], re.IGNORECASE):
            yield from ceiling(name, int(environment[name], 16))
