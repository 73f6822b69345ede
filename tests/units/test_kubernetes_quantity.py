import json
import math
import re
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from auditor.units.errors import QuantityError, QuantityRangeError
from auditor.units.kubernetes import MAX_MILLI, BadNumberError, BadSuffixError, EmptyQuantityError, Quantity

RECORDED = Path(__file__).parent.parent / "data/kubernetes/quantities.jsonl"
ROWS = [json.loads(line) for line in RECORDED.read_text(encoding="utf-8").splitlines()]
FACTORS = {
    "n": Fraction(1, 10**9),
    "m": Fraction(1, 1000),
    "": 1,
    "k": 1000,
    "Mi": 2**20,
    "e-2": Fraction(1, 100),
}

q = Quantity.parse


def stricter_refusal(row):
    """The server reads no digits as zero, and caps or keeps what is past 2^63-1."""
    if not re.match(r"\s*[+-]?\.?[0-9]", row["input"]):
        return BadNumberError
    return QuantityRangeError if row.get("capped") or abs(int(row["milli"])) > MAX_MILLI else None


def test_every_recorded_answer():
    for row in ROWS:
        if refusal := stricter_refusal(row) if row["ok"] else QuantityError:
            with pytest.raises(refusal):
                q(row["input"])
            continue
        quantity = q(row["input"])
        assert quantity.milli == int(row["milli"]), row
        # The server echoes some spellings as they were typed.
        if row["canonical"] != row["input"] or not re.search(r"^[+0]|\.|E.|e[+0]|e-0", row["input"]):
            assert str(quantity) == row["canonical"], row


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (" ", EmptyQuantityError),
        ("Mi", BadNumberError),
        ("1.2.3", BadNumberError),
        ("1GB", BadSuffixError),
        ("8Ei", QuantityRangeError),
        ("1e999999999999", QuantityRangeError),
        ("9" * 5000, QuantityRangeError),
    ],
)
def test_each_mistake_has_its_own_error(text, error):
    with pytest.raises(error):
        q(text)


def test_order_is_by_value():
    assert q("1000m") == q("1")
    assert len({q("1Ki"), q("1024")}) == 1
    assert sorted(map(q, ["1Gi", "999Mi", "512Mi", "1G"])) == list(map(q, ["512Mi", "1G", "999Mi", "1Gi"]))


def test_arithmetic_is_checked():
    assert str(q("0") + q("1Gi") + q("512Mi")) == str(Quantity.sum(map(q, ["0", "1Gi", "512Mi"]))) == "1536Mi"
    for overflow in (lambda: q("6E") + q("6E"), lambda: q("6E") * 2, lambda: Quantity.sum([q("6E")] * 2)):
        with pytest.raises(QuantityRangeError):
            overflow()


@given(st.from_regex(r"[0-9]{1,9}(\.[0-9]{0,12})?", fullmatch=True), st.sampled_from(list(FACTORS)))
def test_parsing_is_exact_and_rounds_up(number, suffix):
    assert q(number + suffix).milli == math.ceil(Fraction(number) * FACTORS[suffix] * 1000)


@given(st.integers(-MAX_MILLI, MAX_MILLI), st.sampled_from(["decimal", "binary", "exponent"]))
def test_printing_loses_nothing(milli, notation):
    assert q(str(Quantity(milli, notation))).milli == milli


@given(st.text("0123456789+-.eEmMiK _\n"))
def test_any_text_is_read_or_refused(text):
    with suppress(QuantityError):
        assert abs(q(text).milli) <= MAX_MILLI
