"""What Docker 29 and its successors answer, by their documentation. None of them was run."""

import msgspec
import pytest

from auditor.model.resources import Resources
from auditor.runtimes.docker.identity import Version
from auditor.runtimes.docker.swarm.objects import TaskSpec
from auditor.runtimes.docker.swarm.specs import swap_alone


@pytest.mark.parametrize(
    ("newest", "oldest", "agreed"),
    [("1.41", "1.12", "1.41"), ("1.41", "", "1.41"), ("1.100", "1.9", "1.52"), ("2.3", "1.60", "1.60")],
)
def test_the_api_is_no_newer_than_we_know_while_the_engine_allows(newest, oldest, agreed):
    assert msgspec.convert({"ApiVersion": newest, "MinAPIVersion": oldest}, Version).agreed == agreed


@pytest.mark.parametrize(("swap", "total"), [(None, None), (0, 100), (50, 150), (-1, -1)])
def test_a_services_swap_is_counted_with_its_memory(swap, total):
    task = msgspec.convert({"Resources": {"Limits": {"MemoryBytes": 100}, "SwapBytes": swap}}, TaskSpec)

    assert task.resources() == Resources(memory_bytes=100, memory_swap_bytes=total)
    assert swap_alone(task.resources()) == swap
