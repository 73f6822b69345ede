import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from auditor.units import orch
from auditor.units.errors import QuantityError, QuantityRangeError

ROWS = list(
    map(json.loads, (Path(__file__).parents[1] / "data/orch/quantities.jsonl").read_text().splitlines())
)
# orch lets these wrap around or turn negative. We refuse them.
OVERFLOWS = ("float-overflow", "int64-wrap")


@pytest.mark.parametrize("row", ROWS, ids=lambda row: f"{row['kind']}-{row['input']!a}")
def test_agrees_with_orch(row):
    parse = orch.parse_cpu if row["kind"] == "cpu" else orch.parse_memory
    if row["ok"] and row.get("quirk") not in OVERFLOWS:
        assert parse(row["input"]) == row["value"]
    else:
        with pytest.raises(QuantityRangeError if row["ok"] else QuantityError):
            parse(row["input"])


def test_95_three_decimal_values_up_to_16_lose_a_millicore():
    lost = [n - orch.parse_cpu(f"{n // 1000}.{n % 1000:03d}") for n in range(1, 16_001)]
    assert (lost.count(1), lost.count(0)) == (95, 16_000 - 95)


@given(st.integers(1, 2**33 - 1), st.sampled_from([("Ki", 2**10), ("Gi", 2**30), ("M", 10**6), ("", 1)]))
def test_memory_is_exact(count, unit):
    assert orch.parse_memory(f"{count}{unit[0]}") == count * unit[1]


@given(st.text("0123456789.eExXpP+-_ mMiKGsh", max_size=12) | st.text(max_size=6))
def test_any_text_gives_a_64_bit_integer_or_a_quantity_error(text):
    for parse in (orch.parse_cpu, orch.parse_memory, orch.parse_duration):
        try:
            value = parse(text)
        except QuantityError:
            continue
        assert abs(value) < 2**63


@pytest.mark.parametrize("text", ["9" * 5000, "9" * 5000 + "m", "0x1p99999"])
def test_huge_numbers_are_out_of_range(text):
    with pytest.raises(QuantityRangeError, match="too large"):
        orch.parse_cpu(text)


@pytest.mark.parametrize(
    ("text", "nanoseconds"), [("0", 0), ("1m30s", 90 * 10**9), ("1.5ms", 1_500_000), ("-1h", -3600 * 10**9)]
)
def test_durations(text, nanoseconds):
    assert orch.parse_duration(text) == nanoseconds
