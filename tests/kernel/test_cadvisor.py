import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client import CollectorRegistry, Gauge, generate_latest

from auditor.kernel.cadvisor import parse
from auditor.kernel.cgroup import cap, counter, cpu_bandwidth, number
from harness.kubelet_cases import CASES, cadvisor_page, recorded

ID = "ab" * 32
SCRAPED = "container_scrape_error 0"
# Of the machine that recorded the cgroup v1 cases.
MACHINE = b'machine_memory_bytes{boot_id="b"} 2.5273536512e+10\n'


def page(*lines):
    return "".join(f"{line}\n" for line in lines).encode()


def line(metric, value, path="/pod/c", **labels):
    text = ",".join(f'{name}="{value}"' for name, value in sorted({"id": path, **labels}.items()))
    return f"container_{metric}{{{text}}} {value}"


def test_every_recorded_case_is_there():
    assert len(CASES) == 39


@pytest.mark.parametrize("case", sorted(set(CASES) - {"memory-128m"}))
def test_the_page_gives_what_the_cgroup_files_hold(case):
    table, truth = parse(cadvisor_page(case)), recorded(case, "cgroups")
    sandboxes = re.findall(r'container="",id="([^"]+)",image="[^"]', cadvisor_page(case).decode())
    truth = {path: files for path, files in truth.items() if path not in sandboxes}
    assert table.by_path.keys() == truth.keys()
    for path, files in truth.items():
        cgroup, (quota, period) = table.by_path[path], cpu_bandwidth(files)
        assert (cgroup.cpu_quota, cgroup.cpu_period) == (quota or "max", period)
        assert cgroup.memory == (cap(files, "memory") or "max")
        assert cgroup.threads_max == (cap(files, "pids") or "max")
        assert cgroup.swap == (
            number(files.get("memory.swap.max") or files["memory.memsw.limit_in_bytes"]) or None
        )
        if "cpu.shares" in files:
            assert cgroup.cpu_shares == int(files["cpu.shares"])
        if quota:
            # Counters are sampled, and so lag behind the files.
            assert cgroup.throttled_periods <= cgroup.periods <= counter(files, "cpu.stat", "nr_periods")


@pytest.mark.parametrize("case", CASES)
def test_each_running_container_is_found_under_its_pod(case):
    table, running = parse(cadvisor_page(case)), set()
    for pod in recorded(case, "pods")["items"]:
        lists = [value for key, value in pod["status"].items() if key.endswith("ontainerStatuses")]
        for status in (each for statuses in lists for each in statuses if "running" in each["state"]):
            cgroup = table.container(status["containerID"])
            assert (cgroup.pod, cgroup.container) == (pod["metadata"]["name"], status["name"])
            assert table.pod_of(cgroup).path == cgroup.path.rpartition("/")[0]
            assert table.ancestors(cgroup)[-1].path.endswith(("/kubepods", "/kubepods.slice"))
            running.add(cgroup.container_id)
    assert table.by_container_id.keys() == running


def test_a_memory_limit_of_zero_is_not_taken_for_the_machines_memory():
    table = parse(cadvisor_page("memory-128m") + MACHINE)
    assert table.machine_memory == 25273536512
    assert [(each.kind, each.memory) for _, each in sorted(table.by_path.items())] == [
        ("group", 25273536512),
        ("group", "max"),
        ("pod", None),
    ]


def test_the_counters_show_throttling_and_a_killed_child():
    (spinner,) = parse(cadvisor_page("throttled")).by_container_id.values()
    (survivor,) = parse(cadvisor_page("oom-child")).by_container_id.values()
    assert spinner.throttled_periods > 0.8 * spinner.periods
    assert (spinner.oom_events, survivor.oom_events) == (0, 1)


PERIOD, SHARES = line("spec_cpu_period", 100000), line("spec_cpu_shares", 2)


@pytest.mark.parametrize(
    ("lines", "quota"),
    [
        ([SCRAPED, PERIOD, SHARES], "max"),
        ([SCRAPED, SHARES], None),
        ([SCRAPED, PERIOD], None),
        ([SCRAPED, line("spec_cpu_period", 0), SHARES], None),
        ([SCRAPED, PERIOD, line("spec_cpu_quota", "NaN"), SHARES], None),
        (["container_scrape_error 1", PERIOD, SHARES], None),
        ([PERIOD, SHARES], None),
        (["container_scrape_error 1", PERIOD, line("spec_cpu_quota", "1e+06")], 1000000),
    ],
)
def test_no_quota_line_means_no_quota_only_on_a_whole_page(lines, quota):
    assert parse(page(*lines)).by_path["/pod/c"].cpu_quota == quota


def test_the_root_has_no_limit_and_cpu_time_adds_up_over_cores():
    table = parse(
        page(
            "# HELP container_threads Number of threads",
            line("cpu_usage_seconds_total", "1.5 1798900857890", "/", cpu="cpu00"),
            line("cpu_usage_seconds_total", "2 1798900857890", "/", cpu="cpu01"),
            line("spec_memory_limit_bytes", "8e+09", "/"),
            line("start_time_seconds", "1.798905502e+09"),
            'machine_swap_bytes{boot_id="b"} 0',
        )
    )
    root, child = table.by_path["/"], table.by_path["/pod/c"]
    assert (root.memory, root.cpu_seconds, table.machine_swap) == ("max", 3.5, 0)
    assert (child.start_time, child.memory, child.threads_max) == (1798905502, None, None)
    assert (table.ancestors(child), table.ancestors(root), table.pod_of(child)) == ([root], [], None)


@pytest.mark.parametrize(
    "leaf", [ID, f"crio-{ID}.scope", f"docker-{ID}.scope", f"pod.slice:cri-containerd:{ID}"]
)
@pytest.mark.parametrize(("container", "found"), [("app", True), ("POD", False), ("", False)])
def test_a_container_is_found_by_the_id_in_its_path_and_a_sandbox_is_not(leaf, container, found):
    table = parse(
        page(line("threads", 1, f"/pod/{leaf}", container=container, name="k8s_app_web", pod="web"))
    )
    assert (table.container(f"cri-o://{ID}") is not None) is found


_TEXT = st.lists(st.sampled_from(['"', "\\", "\n", "n", "} 7", ',id="/x"', " ", "é", "{", "a"])).map("".join)
_AMOUNT = st.integers(0, 2**53)


@given(st.dictionaries(_TEXT.map("/a{}".format), st.tuples(_TEXT, _AMOUNT, _AMOUNT), max_size=5))
def test_it_reads_back_what_a_prometheus_library_wrote(cgroups):
    registry = CollectorRegistry()
    memory, threads, other = (
        Gauge(f"container_{metric}", "Help.", ["a", "id", "pod"], registry=registry)
        for metric in ("spec_memory_limit_bytes", "threads", "threads_maximal")
    )
    for path, (text, limit, count) in cgroups.items():
        memory.labels(text, path, text).set(limit)
        threads.labels(text, path, text).set(count)
        other.labels(text, path, text).set(1)
    table = parse(generate_latest(registry))
    assert {
        path: (each.pod, each.memory, each.threads, each.threads_max) for path, each in table.by_path.items()
    } == {path: (text, limit or "max", count, None) for path, (text, limit, count) in cgroups.items()}


@given(st.data())
def test_a_page_that_is_cut_short_gives_no_wrong_limit(data):
    whole = cadvisor_page("v2-enforced")
    truth = parse(whole).by_path
    for path, cgroup in parse(whole[: data.draw(st.integers(0, len(whole)))]).by_path.items():
        for field in ("cpu_quota", "cpu_period", "memory", "threads_max"):
            assert getattr(cgroup, field) in (None, getattr(truth[path], field))


@given(st.binary(), st.binary())
def test_other_bytes_give_no_container(labels, value):
    table = parse(b"container_spec_cpu_quota{" + labels + b"} " + value + b"\n")
    assert (table.by_container_id, table.scrape_error) == ({}, None)
