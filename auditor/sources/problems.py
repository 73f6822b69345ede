"""Wording that the readers' errors share."""

from collections.abc import Iterable, Sequence

FieldPath = tuple[str | int, ...]


def field_name(path: Sequence[str | int]) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")


def closest(name: str, known: Iterable[str], likeness: float = 0.6) -> str | None:
    from difflib import get_close_matches

    by_lower_case = {candidate.lower(): candidate for candidate in known}
    matches = get_close_matches(name[:100].lower(), by_lower_case, n=1, cutoff=likeness)
    return by_lower_case[matches[0]] if matches else None


def unknown_field_message(path: Sequence[str | int], known: Sequence[str]) -> str:
    meant = closest(str(path[-1]), known)
    advice = f"Did you mean {meant!r}?" if meant else f"The fields here are {', '.join(known)}."
    return f"Unknown field {field_name(path)!r}. {advice if known else ''}".rstrip()
