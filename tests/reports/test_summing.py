"""Results that fit a screen, and hide no problem to do so."""

import json
import re

import msgspec
import pytest
from msgspec.structs import replace

from auditor.cli.main import run
from auditor.cli.overwriting import format_in
from auditor.json_text import MOST_INDENTED
from auditor.model.result import Finding
from auditor.reports import Screen, render
from auditor.reports.review import merge
from auditor.reports.review.wording import sum_text
from tests.reports.fleets import LARGE, audited, cluster, container, green_run, series, three_problems
from tests.reports.records import HOST, MI, clean

WARNED = clean(findings=(Finding("swap-open", "warning", "Swap is open.", "Close it."),))
SMALL = replace(HOST, memory_bytes=256 * MI)
OVERCOMMITTED = audited(*(container(f"app-{n}", host=SMALL) for n in range(6)), hosts=(SMALL,))


def shown(result, *, every_row=False):
    return render(result, "table", Screen(80, every_row=every_row))


def words(result, **options):
    return " ".join(shown(result, **options).split())


def test_200_containers_with_three_problems_fit_in_60_lines():
    text = shown(three_problems())
    assert len(text.splitlines()) <= 60
    assert re.findall(r"\[([a-z-]+)]", text) == ["limit-missing", "near-limit", "cpu-throttled"]
    assert "app-" not in text
    assert sum(map(int, re.findall(r"(?m)^[✓✗!] \S+(?: more)?  +(\d+) ", text))) == 200


def test_so_do_three_lost_limits_with_their_commands_on_an_overcommitted_host():
    healthy = (container(f"team-{n % 20}/app-{n}", memory=128 * bool(n % 9), host=HOST) for n in range(197))
    lost = (container(f"shop/app-{n}", kernel=256 * n, host=HOST) for n in range(3))
    result = audited(*healthy, *lost, hosts=(HOST,))
    findings = (replace(each, command=f"docker restart {each.workload}") for each in result.findings)
    assert len(shown(replace(result, findings=tuple(findings))).splitlines()) <= 60


def test_a_green_run_of_12_services_fits_in_50_lines():
    text = shown(green_run())
    assert text.startswith("OK: ")
    assert len(text.splitlines()) <= 50
    assert "app-11" in text


def test_a_long_series_fits_a_screen():
    assert len(shown(merge(series(48))).splitlines()) <= 50


@pytest.mark.parametrize("result", [clean(), three_problems(30)], ids=["small", "summed"])
def test_it_ends_on_the_verdict(result):
    blocks = shown(result).strip().split("\n\n")
    assert blocks[-1] == blocks[0]


def test_all_shows_every_row(tmp_path, capsys):
    file = tmp_path / "scan.json"
    file.write_text(render(three_problems(30), "json", Screen()))
    for options, rows in (([], 0), (["--all"], 27)):
        assert run(["report", str(file), *options]) == 0
        assert len(re.findall(r"(?m)^[✓·] team-\d+/app-\d+$", capsys.readouterr().out)) == rows


def test_a_problem_is_said_once_for_all_its_paths_and_workloads():
    lost = (container(f"shop/{name}", kernel=0, path=path) for name in "ab" for path in ("compose", "swarm"))
    text = words(audited(*lost))
    assert "shop/a and shop/b through compose and swarm: the memory limit (128Mi)" in text
    assert text.count("the memory limit") == 1


def test_workloads_are_not_given_each_others_paths():
    lost = container("a", kernel=0, path="compose"), container("b", kernel=0, path="swarm")
    assert re.findall(r"(\w through \w+): the", words(audited(*lost))) == [
        "a through compose",
        "b through swarm",
    ]


def test_a_symptom_is_said_once_for_all_its_replicas():
    full = audited(*(container("shop/web", n, used=0.92 + n / 1000) for n in range(1, 6)))
    assert words(full).count("cannot be reclaimed") == 1
    assert "Likewise 4 more replicas of shop/web." in words(full)
    assert words(full, every_row=True).count("cannot be reclaimed") == 5


def test_what_is_cut_short_is_counted_and_hides_no_other_kind_of_problem():
    changed = (container(f"shop/app-{n}", memory=200 + n, kernel=1024) for n in range(40))
    result = audited(*changed, container("batch/worker", throttled=900_000))
    text = words(result)
    assert text.count("which has 1Gi") == 10
    assert "[limit-different] 30 more, about shop/app-10," in text
    assert "(30 more like the first 10)" in text
    assert "batch-worker-1 on w1 has been throttled" in text
    assert words(result, every_row=True).count("which has 1Gi") == 40


def test_hosts_in_trouble_come_first_and_are_all_counted():
    busy = cluster(400, 20)
    hosts = [replace(host, memory_bytes=MI << 8) if n >= 12 else host for n, host in enumerate(busy.engines)]
    down = replace(LARGE, name="down", identity=None, error="connection refused")
    text = words(replace(busy, engines=(*hosts, down)))
    assert "8 hosts are overcommitted" in text
    assert "down could not be read" in text
    assert re.search(r"16 more .* 4 hosts overcommitted", text)


@pytest.mark.parametrize("name", ["table", "markdown", "html", "csv"])
@pytest.mark.parametrize("result", [WARNED, OVERCOMMITTED], ids=["warning", "overcommitted"])
def test_no_ok_stands_above(result, name, tmp_path):
    text = render(result, name, Screen())
    assert re.search(r"\b(OK|WARNING)[:,]", text)[1] == "WARNING"
    (tmp_path / "out").write_text(text, newline="")
    assert format_in(tmp_path / "out") == name


def test_the_verdict_says_what_it_warns_of():
    assert "1 warning (swap-open)." in words(WARNED)
    assert "w1 is overcommitted (memory limits 300% of its capacity)." in words(OVERCOMMITTED)


def test_a_host_where_nothing_has_a_limit_is_told_so():
    bare = audited(container("a", memory=0), container("b", memory=0))
    assert shown(bare).startswith("NOT CHECKED: scan of 2 containers: nothing on w1 has a limit.\n")
    filtered = replace(bare, command=("auditor", "scan", "--name=a"))
    assert "nothing that was scanned on w1 has a limit." in words(filtered)


def test_a_sum_is_spelt_as_a_limit_is():
    assert [sum_text("memory", 1536 * MI), sum_text("cpu", 1_500_000_000)] == ["1536Mi", "1500m"]
    assert [sum_text("memory", 22_700 * MI), sum_text("cpu", 44_500_000_000)] == ["~22.2Gi", "44.5 CPU"]


def test_a_bare_command_shows_the_help_and_is_no_pass(capsys):
    assert run([]) == 1
    assert "auditor scan" in capsys.readouterr().out


def test_a_large_record_has_a_line_for_each_replica_and_the_same_content():
    record = three_problems(MOST_INDENTED + 1)
    text = render(record, "json", Screen())
    assert json.loads(text) == json.loads(msgspec.json.encode(record))
    assert text.count('\n    {"workload":') == len(record.replicas) > MOST_INDENTED
