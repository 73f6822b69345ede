"""What every quantity grammar raises."""

INT64_MAX = 2**63 - 1
_LONGEST_QUOTE = 60


def quoted(text: str) -> str:
    """The user's text for a message: escaped, and cut if it is long."""
    return repr(text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}...")


class QuantityError(ValueError):
    """Text that is not a quantity in the dialect asked for. The message quotes it and says what would do."""


class QuantityRangeError(QuantityError):
    """A well-formed quantity that does not fit in a signed 64-bit integer."""

    @classmethod
    def of(cls, text: str) -> "QuantityRangeError":
        return cls(f"{quoted(text)} is too large: it would overflow a 64-bit integer.")
