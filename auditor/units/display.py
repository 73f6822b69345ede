"""Amounts as people read them. Every spelling is exact unless it starts with `~`."""

NANO = 1_000_000_000
_BINARY_UNITS = (("Ti", 1 << 40), ("Gi", 1 << 30), ("Mi", 1 << 20), ("Ki", 1 << 10))


def cpu_text(nano_cpus: int) -> str:
    if nano_cpus % NANO == 0:
        return f"{nano_cpus // NANO} CPU"
    whole, fraction = divmod(nano_cpus, 1_000_000)
    return f"{whole}.{fraction:06d}".rstrip("0").rstrip(".") + "m"


def bytes_text(amount: int) -> str:
    for suffix, size in _BINARY_UNITS:
        if amount >= size and amount % size == 0 and amount // size < 100_000:
            return f"{amount // size}{suffix}"
    return f"{amount:,} B"


def rough_bytes_text(amount: int) -> str:
    """For capacities and measurements, where the last digits say nothing."""
    for suffix, size in _BINARY_UNITS:
        if abs(amount) >= size:
            return f"{amount // size}{suffix}" if amount % size == 0 else f"~{amount / size:.1f}{suffix}"
    return f"{amount} B"


def amount_text(resource: str, amount: int | str | None) -> str:
    if amount is None:
        return "none"
    if isinstance(amount, str):
        return amount
    if resource == "cpu":
        return cpu_text(amount)
    return bytes_text(amount) if resource in ("memory", "swap", "memory_reservation") else str(amount)
