import re
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from auditor.units.display import amount_text, comparable_texts, rough_amount_text

SIZES = {"m": 10**6, " CPU": 10**9, " B": 1, "Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40}
AMOUNTS = st.builds(int.__mul__, st.integers(1, 10**6), st.sampled_from(sorted(SIZES.values())))
RESOURCES = st.sampled_from(["cpu", "memory"])


def read_back(text):
    number, unit = re.fullmatch(r"~?([\d,.]+)(.+)", text).groups()
    return Fraction(number.replace(",", "")) * SIZES[unit]


@pytest.mark.parametrize(
    ("resource", "amount", "text"),
    [
        ("cpu", 250_000_000, "250m"),
        ("cpu", 250, "0.00025m"),
        ("memory", 134_217_728, "128Mi"),
        ("memory", 64_000_000, "64,000,000 B"),
        ("swap", -1, "open"),
        ("pids", None, "none"),
    ],
)
def test_spelling(resource, amount, text):
    assert amount_text(resource, amount) == text


@given(RESOURCES, AMOUNTS)
def test_an_amount_is_exact(resource, amount):
    assert read_back(amount_text(resource, amount)) == amount


@given(RESOURCES, AMOUNTS)
def test_a_rough_amount_is_exact_or_marked(resource, amount):
    text = rough_amount_text(resource, amount)
    assert text.startswith("~") or read_back(text) == amount


def test_amounts_side_by_side_share_a_unit():
    texts = comparable_texts("memory", [128_000_000, 134_217_728, None])
    assert list(texts.values()) == ["128,000,000 B", "134,217,728 B", "none"]
