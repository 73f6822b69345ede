"""What every quantity grammar raises."""


class QuantityError(ValueError):
    """Text that is not a quantity in the dialect asked for. The message quotes it and says what would do."""


class QuantityRangeError(QuantityError):
    """A well-formed quantity that does not fit in a signed 64-bit integer."""
