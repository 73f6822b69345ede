"""The quantities of Docker and Compose, in which every memory suffix is binary."""

import re
from fractions import Fraction

from auditor.units.display import NANO
from auditor.units.errors import INT64_MAX, QuantityError, QuantityRangeError, quoted

# The least that the engine starts a container with.
MINIMUM_MEMORY_BYTES = 6 << 20
MINIMUM_NANO_CPUS = 10_000_000
MINIMUM_CPU_QUOTA = 1000
# Less than this becomes a quota of 0, which is no limit at all.
SMALLEST_EFFECTIVE_NANO_CPUS = 10_000

_NUMBER = r"\+?(?:[0-9]{1,99}(?:\.[0-9]{0,99})?|\.[0-9]{1,99})(?:e[-+]?[0-9]{1,3})?"
_MEMORY = re.compile(rf"({_NUMBER}) ?(?:b|([kmgtp])(?:i?b)?)?", re.IGNORECASE | re.ASCII)
_CPUS = re.compile(_NUMBER, re.IGNORECASE)


def parse_memory(text: str) -> int:
    """Bytes. `128m`, `128M`, `128MB` and `128MiB` are the same, and a fraction of a byte is cut."""
    match = _MEMORY.fullmatch(text)
    if match is None:
        advice = "Write a number, alone for bytes or with k, m, g, t or p, as in 128m."
        raise QuantityError(f"{quoted(text)} is not a memory amount. {advice}")
    unit = 1 << 10 * ("kmgtp".index(match[2].lower()) + 1) if match[2] else 1
    size = float(match[1]) * unit
    if size > INT64_MAX:
        raise QuantityRangeError.of(text)
    return int(size)


def parse_cpus(text: str) -> int:
    """Billionths of a CPU, from a number of cores."""
    if not _CPUS.fullmatch(text):
        raise QuantityError(f"{quoted(text)} is not a CPU amount. Write a number of cores, as in 0.25.")
    nano_cpus = int(Fraction(text) * NANO)
    if nano_cpus > INT64_MAX:
        raise QuantityRangeError.of(text)
    return nano_cpus
