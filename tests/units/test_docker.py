import pytest
from hypothesis import given
from hypothesis import strategies as st

from auditor.units import docker
from auditor.units.errors import QuantityError, QuantityRangeError


@pytest.mark.parametrize(
    ("text", "size"),
    [
        *((text, 134_217_728) for text in ("128m", "128M", "128MB", "128MiB", "128 mb", "131072k")),
        ("1.5g", 1_610_612_736),
        ("0.1g", 107_374_182),
        ("1e8", 100_000_000),
        ("0.5", 0),
        ("7b", 7),
    ],
)
def test_memory(text, size):
    assert docker.parse_memory(text) == size


@pytest.mark.parametrize("text", ["", "128Mi", "m", "-1", "1,5g", "1e", "128bb", "1\u212a"])
def test_bad_memory(text):
    with pytest.raises(QuantityError, match="not a memory amount"):
        docker.parse_memory(text)


@pytest.mark.parametrize(("parse", "text"), [(docker.parse_memory, "1e999"), (docker.parse_cpus, "1e10")])
def test_overflow(parse, text):
    with pytest.raises(QuantityRangeError):
        parse(text)


@given(st.integers(0, 10**12))
def test_cpus_are_exact(nano_cpus):
    assert docker.parse_cpus(f"{nano_cpus // 10**9}.{nano_cpus % 10**9:09d}") == nano_cpus


def test_millicores_are_not_docker_cpus():
    with pytest.raises(QuantityError, match="'250m' is not a CPU amount"):
        docker.parse_cpus("250m")
