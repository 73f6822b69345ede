"""The rounding that each layer does. A value that none of them would give is a different value."""

import math
import struct

from auditor.model.resources import DEFAULT_CPU_PERIOD
from auditor.units.display import NANO

_NANO_CPUS_PER_QUOTA_MICROSECOND = NANO // DEFAULT_CPU_PERIOD
_MICROSECONDS_PER_PERCENT = 10_000
_LEAST_QUOTA = 1000
_SHARES_RANGE = (2, 262_144)
_MOST_CPUS = 1 << 63


def _float32(value: float) -> float:
    rounded: float = struct.unpack("f", struct.pack("f", value))[0]
    return rounded


def through_floats(nano_cpus: int) -> set[int]:
    """What a deployer makes of a CPU count that it holds as a float."""
    if nano_cpus >= _MOST_CPUS:
        return set()
    cpus = nano_cpus / NANO
    single = _float32(cpus)
    printed = next(
        text for digits in range(1, 10) if _float32(float(text := f"{single:.{digits}g}")) == single
    )
    return {
        # Compose multiplies in float32, and `compose config` prints the shortest text for one.
        int(_float32(single * NANO)),
        round(float(printed) * NANO),
        # Compose 1 multiplies in float64, and truncates.
        int(cpus * NANO),
    }


def to_whole_microseconds(nano_cpus: int) -> int:
    """The engine turns NanoCpus into a quota for each 100 ms, and drops the fraction."""
    return nano_cpus - nano_cpus % _NANO_CPUS_PER_QUOTA_MICROSECOND


def systemd_quota(nano_cpus: int, period: int) -> int:
    """The quota that systemd writes, having been given the cap rounded up to a whole percent."""
    percent = -(-(nano_cpus // 1000) // _MICROSECONDS_PER_PERCENT)
    return percent * period // 100


def kubelet_quota(nano_cpus: int, period: int) -> int:
    """No quota is under 1 ms. With the usual period that is rounding; a shorter one multiplies a limit."""
    quota = nano_cpus * period // NANO
    return max(quota, _LEAST_QUOTA) if period >= DEFAULT_CPU_PERIOD else quota


def to_whole_pages(amount: int, page_size: int) -> int:
    return amount - amount % page_size


def clamped_shares(shares: int) -> int:
    return min(max(shares, _SHARES_RANGE[0]), _SHARES_RANGE[1])


def weights_for(shares: int) -> set[int]:
    """cgroup v2 has weights. Older runtimes convert shares on a line, newer ones on a curve through 1024."""
    shares = clamped_shares(shares)
    power = math.log2(shares)
    on_curve = math.ceil(10 ** ((power * power + 125 * power) / 612 - 7 / 34))
    return {1 + (shares - 2) * 9999 // 262_142, min(on_curve, 10_000)}
