"""Kubernetes quantities, held exactly as a whole number of milli-units."""

import re
from collections.abc import Iterable
from functools import lru_cache, total_ordering
from typing import Literal

from auditor.units.errors import INT64_MAX, QuantityError, QuantityRangeError, quoted

Notation = Literal["decimal", "binary", "exponent"]

MAX_MILLI = INT64_MAX * 1000
NANO_PER_MILLI = 1_000_000
_LONGEST = 100
# What Go's TrimSpace removes, less the control characters, which reach the server still escaped.
_SPACES = " \x85\xa0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_NUMBER = re.compile(r"([+-]?)([0-9]*)(?:\.([0-9]*))?(.*)", re.DOTALL)
_EXPONENT = re.compile(r"[eE][+-]?[0-9]+")
_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_BINARY = {"Ki": 10, "Mi": 20, "Gi": 30, "Ti": 40, "Pi": 50, "Ei": 60}
_DECIMAL_SUFFIX = {power: suffix for suffix, power in _DECIMAL.items()}


class EmptyQuantityError(QuantityError):
    pass


class BadNumberError(QuantityError):
    pass


class BadSuffixError(QuantityError):
    pass


@total_ordering
class Quantity:
    """An immutable amount. Its notation decides how it prints, and plays no part in comparison."""

    # Not a Struct, so that msgspec hands the text of a quantity to a decoding hook.
    __slots__ = ("_milli", "_nano", "_notation")

    def __init__(self, milli: int = 0, notation: Notation = "decimal", nano: int | None = None) -> None:
        if abs(milli) > MAX_MILLI:
            raise QuantityRangeError("A sum is past 2^63-1, the largest Kubernetes quantity.")
        self._milli = milli
        self._nano = nano
        self._notation = notation

    @staticmethod
    @lru_cache(maxsize=4096)
    def parse(text: str) -> "Quantity":
        """Anything finer than a milli-unit is rounded away from zero, as the API server does."""
        trimmed = text.strip(_SPACES)
        if not trimmed:
            raise EmptyQuantityError("The quantity is empty. Write a number, such as 500m or 128Mi.")
        if len(trimmed) > _LONGEST:
            raise QuantityRangeError(f"{quoted(text)} is longer than {_LONGEST} characters.")
        sign, whole, fraction, suffix = _NUMBER.findall(trimmed)[0]
        if not (whole or fraction) or suffix.startswith((".", ",", "_")):
            raise BadNumberError(f"{quoted(text)} is not a number with a suffix, such as 0.5, 500m or 128Mi.")
        notation, twos, tens = _scale(suffix, text)
        digits = int(whole + fraction) << twos
        # Past these bounds the answer no longer changes, and the power would take long to work out.
        tens = max(-2 * _LONGEST, min(_LONGEST, tens + 9 - len(fraction)))
        nano = digits * 10**tens if tens >= 0 else -(-digits // 10**-tens)
        milli = -(-nano // NANO_PER_MILLI)
        if milli > MAX_MILLI:
            raise QuantityRangeError(f"{quoted(text)} is past 2^63-1, the largest Kubernetes quantity.")
        return Quantity(-milli, notation, -nano) if sign == "-" else Quantity(milli, notation, nano)

    @staticmethod
    def sum(quantities: Iterable["Quantity"]) -> "Quantity":
        """A checked sum, in the notation of its first term that is not zero."""
        milli = 0
        notation: Notation = "decimal"
        for quantity in quantities:
            if not milli:
                notation = quantity._notation
            milli += quantity._milli
        return Quantity(milli, notation)

    @property
    def milli(self) -> int:
        return self._milli

    @property
    def nano(self) -> int:
        """Billionths as they were written, which is how the API server holds them until it rounds."""
        return self._milli * NANO_PER_MILLI if self._nano is None else self._nano

    @property
    def units(self) -> int:
        """Whole bytes or cores, rounded away from zero."""
        return -(-self._milli // 1000) if self._milli > 0 else self._milli // 1000

    def __add__(self, other: "Quantity") -> "Quantity":
        return Quantity(self._milli + other._milli, self._notation if self._milli else other._notation)

    def __sub__(self, other: "Quantity") -> "Quantity":
        return self + other * -1

    def __mul__(self, times: int) -> "Quantity":
        return Quantity(self._milli * times, self._notation)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Quantity) and self._milli == other._milli

    def __lt__(self, other: "Quantity") -> bool:
        return self._milli < other._milli

    def __hash__(self) -> int:
        return hash(self._milli)

    def __bool__(self) -> bool:
        return self._milli != 0

    def __repr__(self) -> str:
        return f"Quantity.parse({str(self)!r})"

    def __str__(self) -> str:
        """The canonical form: no fraction, and the largest suffix that loses nothing."""
        if not self._milli:
            return "0"
        if self._notation == "binary" and self._milli % 1000 == 0 and abs(self._milli) >= 1024_000:
            units = self._milli // 1000
            for suffix, twos in reversed(_BINARY.items()):
                if units % (1 << twos) == 0:
                    return f"{units >> twos}{suffix}"
            return str(units)
        digits, tens = self._milli, -3
        while digits % 1000 == 0:
            digits, tens = digits // 1000, tens + 3
        if self._notation == "exponent" and tens:
            return f"{digits}e{tens}"
        return f"{digits}{_DECIMAL_SUFFIX[tens]}"


def _scale(suffix: str, text: str) -> tuple[Notation, int, int]:
    """The notation, and the powers of two and of ten that a suffix stands for."""
    if suffix in _DECIMAL:
        return "decimal", 0, _DECIMAL[suffix]
    if suffix in _BINARY:
        return "binary", _BINARY[suffix], 0
    if _EXPONENT.fullmatch(suffix):
        return "exponent", 0, int(suffix[1:])
    raise BadSuffixError(
        f"{quoted(text)} has the suffix {quoted(suffix)}; Kubernetes takes m, k, M, G, T, P, E, "
        "Ki, Mi, Gi, Ti, Pi, Ei or an exponent such as e6, with no space before it."
    )
