import pytest

from auditor.judge.host import abilities_of, gaps_of
from auditor.model.diagnosis import Machine

EVERY = ("cpu", "cpuset", "memory", "pids")


def gaps(host, machine=None):
    return list(gaps_of(host, machine, abilities_of(host, machine)))


@pytest.mark.parametrize(
    ("kernel", "place"),
    [
        ("6.6.31+rpt-rpi-v8", "/boot/firmware/cmdline.txt"),
        ("5.10.103-v7l+", "/boot/firmware/cmdline.txt"),
        ("6.8.0-1004-raspi", "/boot/firmware/cmdline.txt"),
        ("6.12.48+deb13-amd64", "/etc/default/grub"),
    ],
)
def test_the_boot_option_goes_where_this_host_keeps_it(bench, kernel, place):
    bench.with_host(kernel_version=kernel, cannot_limit=("memory", "swap", "memory_reservation"))
    machine = Machine(
        controllers=("cpu", "cpuset", "pids"), boot_options=("cgroup_disable=memory",), swap_bytes=0
    )
    (gap,) = gaps(bench.host, machine)
    assert (gap.severity, gap.resource) == ("error", "memory,swap,memory_reservation")
    assert "no memory controller (cgroup_disable=memory)" in gap.message
    assert "`cgroup_enable=memory`" in gap.fix
    assert place in gap.fix


def test_rootless_on_cgroup_v1_is_sent_to_v2(bench):
    bench.with_host(rootless=True, cgroup_version=1, cgroup_driver="none")
    (gap,) = gaps(bench.host)
    assert "systemd.unified_cgroup_hierarchy=1" in gap.fix


def test_the_machines_files_overrule_a_hopeful_engine(bench):
    bench.with_host(rootless=True, product="podman")
    (gap,) = gaps(
        bench.host, Machine(controllers=EVERY, delegated=("cpuset", "memory", "pids"), swap_bytes=0)
    )
    assert (gap.severity, gap.resource) == ("error", "cpu,cpu_shares")
    assert "Delegate=" in gap.fix


def test_podmans_denials_on_cgroup_v2_are_no_gap(bench):
    bench.with_host(product="podman", cannot_limit=("cpu", "swap", "cpuset", "cpu_shares"))
    assert gaps(bench.host, Machine(controllers=EVERY, swap_bytes=0)) == []


def test_swap_matters_only_where_there_is_some(bench):
    bench.with_host(cannot_limit=("swap",))
    assert [gap.severity for gap in gaps(bench.host, Machine(controllers=EVERY, swap_bytes=0))] == ["info"]
    found = gaps(bench.host, Machine(controllers=EVERY, swap_bytes=1 << 30))
    assert [(gap.code, gap.severity) for gap in found] == [
        ("host-lacks-setting", "warning"),
        ("swap-open", "warning"),
    ]
    assert "swapaccount=1" in found[0].fix
