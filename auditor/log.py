"""What `--verbose` shows, through the logger `auditor`. Give it no body, query, argument or variable."""

import sys
from pathlib import PurePath
from typing import Any

# Any other argument of a program may hold a secret.
_SUBCOMMANDS = ("compose", "stack", "config", "up", "deploy", "ls-files", "proxy", "dial-stdio", "--help")


def debug(message: str, *values: object) -> None:
    # Nobody listens unless it is imported already, and importing it takes time.
    if "logging" in sys.modules:
        import logging

        logging.getLogger("auditor").debug(message, *values)


def crash(error: BaseException) -> None:
    """Its traceback without its text, which might quote a secret."""
    if "logging" in sys.modules:
        from traceback import format_tb

        frames = "".join(format_tb(error.__traceback__))
        debug("Traceback (most recent call last):\n%s%s", frames, type(error).__name__)


def program(event: str, details: tuple[Any, ...]) -> None:
    """An audit hook, so that no program can be left out."""
    if event == "subprocess.Popen":
        words = list(map(str, details[1]))
        # A shell of ours takes its script and its own name, and then the program that it starts.
        name, *arguments = words[4:] if words[:2] == ["/bin/sh", "-c"] and words[4:] else words
        if name == "/bin/sh" and arguments[3:] and arguments[1].startswith('exec "$@"'):
            # One more, which gives it a file as its input.
            name, *arguments = arguments[3:]
        debug("run %s", " ".join([PurePath(name).name, *filter(_SUBCOMMANDS.__contains__, arguments)]))
