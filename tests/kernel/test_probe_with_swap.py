"""A memory limit with too little free swap for a kill. `make hosts` runs the same on a real kernel."""

import pytest

from auditor.kernel.probes import memory
from auditor.kernel.probes.shell import Target
from auditor.model.host import Endpoint, Host
from auditor.model.observation import KernelReading

MEBI = 1 << 20
LIMIT = 512 * MEBI
HOST = Host(endpoint=Endpoint("unix:///run/docker.sock"), cpus=2, memory_bytes=8 << 30)


def probe(free_swap, own=LIMIT, peak=LIMIT, counter="memory.events max", hits=40):
    """Every allocation survives. Also gives the sizes that were to pass the limit."""
    sizes = []

    def execute(command):
        sizes.extend(map(int, command[5:6]))
        return (
            f"probe swap {free_swap}\nprobe under 1+0\nprobe past 1+0\n"
            f"before {counter} 0\nafter {counter} {hits}\nafter memory.peak {peak}\n"
        )

    files = {"memory.max": str(own), "memory.swap.max": str(LIMIT)}
    kernel = KernelReading(cgroup="/c", files=files, ancestors={}, page_size=4096, host_swap_bytes=1 << 30)
    return memory.probe(Target(LIMIT, kernel, HOST, execute)), sizes


@pytest.mark.parametrize("counter", ["memory.events max", "memory.failcnt"])
@pytest.mark.parametrize(("free_swap", "spill"), [(1000 * MEBI, 128 * MEBI), (40 * MEBI, 10 * MEBI)])
def test_the_limit_is_proved_with_a_quarter_of_the_free_swap_at_most(free_swap, spill, counter):
    proof, sizes = probe(free_swap, counter=counter)

    assert (proof.result, sizes) == ("held", [LIMIT + spill])


@pytest.mark.parametrize(
    ("seen", "result"),
    [
        ({"hits": 0}, "inconclusive"),
        ({"own": LIMIT // 2, "peak": LIMIT // 2}, "inconclusive"),
        ({"peak": LIMIT + 100 * MEBI}, "inconclusive"),
        ({"own": 2 * LIMIT, "peak": LIMIT + 100 * MEBI, "hits": 0}, "exceeded"),
    ],
)
def test_surviving_alone_is_no_proof(seen, result):
    assert probe(1000 * MEBI, **seen)[0].result == result


def test_with_swap_enough_the_load_must_still_be_killed():
    assert probe(1024 * MEBI)[0].result == "exceeded"


def test_full_swap_gets_no_load_and_names_the_setting():
    proof, sizes = probe(MEBI)

    assert (proof.result, sizes) == ("inconclusive", [])
    assert "memswap_limit" in proof.reason
