"""The command line before it is parsed, or where it cannot be."""

import os
import re
from collections.abc import Iterator
from itertools import pairwise

from auditor.privacy import masked

# A name to create or a label to match may well have a `:` and an `@`, and works only as it was typed.
_NEW_FILE, _LABEL = r"(?!\w+://)", r"[^:@=]+="
_VERBATIM = {
    "--output": _NEW_FILE,
    "--evidence": _NEW_FILE,
    "--label": _LABEL,
    "--exclude-label": _LABEL,
    "--match": _LABEL * 2,
}


def without_passwords(arguments: list[str]) -> list[str]:
    """No command sends a password, so none is given one, and no message can quote it."""
    return [
        argument if _is_no_address(option, value) else masked(argument)
        for argument, (option, value) in zip(arguments, _with_options(arguments), strict=True)
    ]


def value_of(option: str, arguments: list[str]) -> str | None:
    return dict(_with_options(arguments)).get(option)


def _with_options(arguments: list[str]) -> Iterator[tuple[str, str]]:
    """Each argument as a value, with the option that it would belong to."""
    for before, argument in pairwise(["", *arguments]):
        option, equals, value = argument.partition("=")
        yield (option, value) if equals and option.startswith("--") else (before, argument)


def _is_no_address(option: str, value: str) -> bool:
    verbatim = option in _VERBATIM and re.match(_VERBATIM[option], value) is not None
    return verbatim or os.path.lexists(value.removeprefix("unix://"))
