"""orch's quantities: millicores, bytes and Go durations. Blank text gives 0, which orch takes as unset."""

import re
from fractions import Fraction

from auditor.units.errors import INT64_MAX, QuantityError, QuantityRangeError, quoted

DEFAULT_MILLICORES = 100
DEFAULT_MEMORY_BYTES = 128 << 20
NANO_CPUS_PER_MILLICORE = 1_000_000

# Go's idea of white space, which is narrower than Python's.
_SPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_POSITIVE = re.compile(r"\+?0*([1-9][0-9]*)")
_DIGITS = "[0-9](?:_?[0-9])*"
_HEX_DIGITS = "[0-9a-f](?:_?[0-9a-f])*"
_DECIMAL = re.compile(rf"\+?({_DIGITS}(\.({_DIGITS})?)?|\.{_DIGITS})([eE][+-]?{_DIGITS})?")
_HEX = re.compile(rf"\+?0x(_?{_HEX_DIGITS}(\.({_HEX_DIGITS})?)?|\.{_HEX_DIGITS})p[+-]?{_DIGITS}", re.I)
_MEMORY_UNITS = {"Ki": 1 << 10, "Mi": 1 << 20, "Gi": 1 << 30, "K": 10**3, "M": 10**6, "G": 10**9, "": 1}
_NANOSECONDS = {
    "ns": 1,
    **dict.fromkeys(("us", "\u00b5s", "\u03bcs"), 10**3),
    "ms": 10**6,
    "s": 10**9,
    "m": 60 * 10**9,
    "h": 3600 * 10**9,
}
_DURATION_PART = re.compile(rf"([0-9]{{1,99}}(?:\.[0-9]{{0,99}})?|\.[0-9]{{1,99}})({'|'.join(_NANOSECONDS)})")
_DURATION = re.compile(rf"[-+]?(0|({_DURATION_PART.pattern})+)")


def trim(text: str) -> str:
    return text.strip(_SPACE)


def parse_cpu(text: str) -> int:
    """Millicores. Cores go through a binary float and are cut, as in orch: `2.01` is 2009, `0.0001` is 0."""
    amount = trim(text)
    if not amount:
        return 0
    millicores = _positive(amount[:-1], text) if amount.endswith("m") else _from_cores(amount, text)
    if millicores is None:
        advice = "Write cores above zero, as in 0.25, or whole millicores, as in 250m."
        raise QuantityError(f"{quoted(text)} is not a CPU amount. {advice}")
    return millicores


def parse_memory(text: str) -> int:
    """Bytes. `M` is decimal and `Mi` is binary."""
    amount = trim(text)
    if not amount:
        return 0
    suffix = next(suffix for suffix in _MEMORY_UNITS if amount.endswith(suffix))
    count = _positive(amount.removesuffix(suffix), text)
    if count is None:
        advice = (
            "Write a whole number above zero, alone for bytes or with Ki, Mi, Gi, K, M or G, as in 128Mi."
        )
        raise QuantityError(f"{quoted(text)} is not a memory amount. {advice}")
    if count * _MEMORY_UNITS[suffix] > INT64_MAX:
        raise QuantityRangeError.of(text)
    return count * _MEMORY_UNITS[suffix]


def parse_duration(text: str) -> int:
    """Nanoseconds."""
    amount = trim(text)
    if amount and not _DURATION.fullmatch(amount):
        raise QuantityError(f"{quoted(text)} is not a duration. Write it as in 500ms, 10s or 1m30s.")
    total = sum(int(Fraction(count) * _NANOSECONDS[unit]) for count, unit in _DURATION_PART.findall(amount))
    if total > INT64_MAX:
        raise QuantityRangeError.of(text)
    return -total if amount.startswith("-") else total


def _positive(digits: str, text: str) -> int | None:
    match = _POSITIVE.fullmatch(trim(digits))
    if match is None:
        return None
    if len(match[1]) > len(str(INT64_MAX)) or int(match[1]) > INT64_MAX:
        raise QuantityRangeError.of(text)
    return int(match[1])


def _from_cores(amount: str, text: str) -> int | None:
    try:
        if _DECIMAL.fullmatch(amount):
            cores = float(amount)
        elif _HEX.fullmatch(amount):
            cores = float.fromhex(amount.replace("_", ""))
        else:
            return None
        millicores = int(cores * 1000)
    except OverflowError:
        raise QuantityRangeError.of(text) from None
    if millicores > INT64_MAX:
        raise QuantityRangeError.of(text)
    return millicores if cores > 0 else None
