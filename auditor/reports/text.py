"""Users' text, made safe to show, and the little grammar that reports need."""

import re

from auditor.model.result import Problem

# Controls, line separators, bidirectional overrides, and what neither UTF-8 nor XML can hold.
_UNSAFE = r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"


def printable(text: str) -> str:
    """Spell out every character that a terminal would obey. Line feeds stay."""
    if text.replace("\n", "").isprintable():
        return text
    return re.sub(_UNSAFE, lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n").expandtabs(4))


def one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def place(file: str | None, line: int | None) -> str:
    return ":".join(str(part) for part in (file, line) if part)


def problem_text(problem: Problem) -> str:
    return f"{place(problem.file, problem.line) or 'auditor'}: {problem.category}: {problem.message}"
