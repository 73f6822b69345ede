"""Amounts as people read them. Every spelling is exact unless it starts with `~`."""

from collections.abc import Iterable

NANO = 1_000_000_000
_BINARY_UNITS = (("Ti", 1 << 40), ("Gi", 1 << 30), ("Mi", 1 << 20), ("Ki", 1 << 10))
_BYTE_RESOURCES = ("memory", "swap", "memory_reservation")


def cpu_text(nano_cpus: int) -> str:
    if nano_cpus % NANO == 0:
        return f"{nano_cpus // NANO} CPU"
    whole, fraction = divmod(nano_cpus, 1_000_000)
    return f"{whole}.{fraction:06d}".rstrip("0").rstrip(".") + "m"


def bytes_text(amount: int) -> str:
    for suffix, size in _BINARY_UNITS:
        # 64,000,000 B is also 62500Ki, which nobody would recognise.
        if amount >= size and amount % size == 0 and amount // size < (4096 if suffix == "Ki" else 100_000):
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
    if resource == "swap" and amount < 0:
        return "open"
    return bytes_text(amount) if resource in _BYTE_RESOURCES else str(amount)


def rough_amount_text(resource: str, amount: int) -> str:
    """For sums and measurements."""
    if resource in _BYTE_RESOURCES:
        return rough_bytes_text(amount)
    if resource != "cpu":
        return str(amount)
    if amount < NANO:
        return f"{'~' if amount % 1_000_000 else ''}{round(amount / 1_000_000)}m"
    cores = f"{amount / NANO:.2f}".rstrip("0").rstrip(".")
    return f"{'~' if amount % 10_000_000 else ''}{cores} CPU"


def comparable_texts(resource: str, amounts: Iterable[int | str | None]) -> dict[int | str | None, str]:
    """Exact spellings for amounts that stand side by side: where one needs bytes, all are in bytes."""
    texts = {amount: amount_text(resource, amount) for amount in amounts}
    if any(text.endswith(" B") for text in texts.values()):
        texts |= {amount: f"{amount:,} B" for amount in texts if isinstance(amount, int) and amount >= 0}
    return texts
