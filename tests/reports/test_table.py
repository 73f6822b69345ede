import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from rich.cells import cell_len

from auditor.model.observation import Observation, Probe, SharedCap
from auditor.model.placement import Placement
from auditor.model.record import Cleanup, OwnedObject, Policy
from auditor.model.result import Finding, Status
from auditor.reports import Screen, render
from auditor.reports.grid import bar_text, table_lines, wrap
from auditor.reports.review import merge
from auditor.reports.review.wording import TIMES
from auditor.reports.view import Table
from tests.reports.records import CPU, HOST, MI, atlas, check, clean, enforced, named, record, replica, scan


def shown(result, width=200, colour=False):
    return render(result, "table", Screen(width, colour))


def headline(result):
    return shown(result, 400).splitlines()[0]


def test_atlas_has_the_verdict_then_findings_then_three_columns():
    text = shown(atlas(), 80)
    order = [
        "FAIL: ",
        "[limit-missing] atlas.yaml:8",
        "Fix: Carry it.",
        "Declared request",
        "Placement decision",
        "Runtime inspection",
        f"atlas-api {TIMES}3 through envelope: orch v0.3.0 (a model)",
        "missing, lost in the task envelope",
        "NanoCpus 0",
        "Memory 0",
        f"atlas-api {TIMES}3 through direct",
        "HostConfig 250m, kernel 250m",
        "HostConfig 128Mi, kernel 128Mi",
        "0 of 750m",
        "Clean-up verified",
        "Placement was assumed",
    ]
    positions = [text.index(part) for part in order]
    assert positions == sorted(positions)
    assert text.count("Fix:") == 1
    assert "30000-30002:80/tcp" in text


def test_a_limit_stands_level_with_its_verdict():
    assert re.search(r"memory 128Mi .* missing, lost in the task envelope", shown(atlas(), 80))


def test_the_headline_names_the_deployer():
    assert headline(atlas()) == (
        "FAIL: orch v0.3.0 (a model): 6/6 limits lost in the task envelope; direct: 6/6 enforced."
    )
    assert headline(clean()) == "OK: direct: 6/6 limits enforced; your deployer was not tested."
    record = clean()
    of_manifest = replace(
        record, replicas=tuple(replace(each, dialect="kubernetes") for each in record.replicas)
    )
    assert headline(of_manifest).endswith("; no kubelet was tested: use --path kubernetes.")


def test_the_headline_says_why_a_record_fails_whose_checks_all_hold():
    erased = clean(exit_status=Status.FINDING, findings=(Finding("limit-erased", "error", "Gone.", ""),))
    assert headline(erased).startswith("FAIL: the run found limit-erased; direct: 6/6 limits enforced")


def test_an_expected_loss_is_not_called_ok():
    expected = atlas(exit_status=Status.HOLDS, findings=(), policy=Policy(expect={"envelope": "missing"}))
    assert headline(expected).startswith("AS EXPECTED: orch v0.3.0 (a model): 6/6 limits lost")
    assert "✗ missing, lost in the task envelope (expected)" in shown(expected)


def test_an_allowed_unverified_limit_is_not_called_ok():
    unread = replica(check("cpu", "configured", declared=CPU, engine=CPU))
    allowed = record(unread, policy=Policy(allow_unverified=True))
    assert headline(allowed).startswith("UNVERIFIED: direct: 1/1 limits configured but not verified")
    assert "kernel not read" in shown(allowed)


def test_a_replica_that_differs_is_not_folded_and_comes_first():
    drifted = check("cpu", "different", "kernel", declared=CPU, engine=CPU, kernel=2 * CPU)
    text = shown(record(*clean().replicas, replica(drifted, enforced("memory", 128 * MI), number=4)))
    assert text.index("atlas-api #4") < text.index(f"atlas-api {TIMES}3")
    assert "kernel 500m" in text


def test_the_one_probed_replica_folds_with_the_rest_and_keeps_its_probe():
    probed = replica(enforced("cpu", CPU, probe=Probe("held", "", CPU, 251_200_000)), number=2)
    text = shown(record(replica(enforced("cpu", CPU)), probed))
    assert f"atlas-api {TIMES}2" in text
    assert "probe held: ~251m of 250m" in text


def test_amounts_that_differ_are_exact_and_in_one_unit():
    wrong = check("memory", "different", "resolved", declared=128_000_000, resolved=128 * MI, kernel=128 * MI)
    text = shown(record(replica(wrong)))
    assert "memory 128,000,000 B" in text
    assert "resolved 134,217,728 B" in text


def test_a_shared_cap_is_beside_the_verdict():
    capped = check(
        "memory", "unlimited", shared_cap=SharedCap(1024 * MI, "/team"), declared=None, kernel=None
    )
    assert re.search(
        r"unlimited\n +shared cap 1Gi, set by /team", shown(record(replica(capped, path="scan")))
    )


def test_an_unplaced_replica_says_why():
    pending = replica(
        check("cpu", "not-running", declared=CPU),
        placement=Placement(strategy="swarm", node=None, reason="insufficient resources"),
        observation=Observation(declared=None, state="not-running"),
    )
    assert re.search(r"not placed .*not-running\n +insufficient resources", shown(record(pending)))


def test_a_scan_lists_containers_without_limits_first_and_sums_each_host():
    down = replace(HOST, name="w2", error="connection refused")
    text = shown(scan(engines=(HOST, down), exit_status=Status.COULD_NOT_CHECK))
    assert re.findall(r"app-\d", text) == ["app-1", "app-3", "app-0", "app-2"]
    assert re.search(r"w1 +4 .*▶ 4 CPU of 2 CPU .* 1Gi of 4Gi\n +overcommitted +2 without a limit", text)
    assert re.search(r"w2 +could not be read.*\n +connection refused", text)
    assert text.startswith("NOT CHECKED: 1 host could not be read; scan of 4 containers on w1")


def test_what_is_left_behind_is_named_by_its_whole_id():
    left = Cleanup(False, (OwnedObject("container", "d" * 64, False, detail="device busy"),))
    text = shown(clean(cleanup=left, exit_status=Status.LEFT_BEHIND), 100)
    assert text.startswith("LEFT BEHIND: the run could not remove 1 object")
    assert "d" * 64 in text
    assert "Clean-up FAILED" in text


def test_merged_records_keep_their_own_rows_and_the_worst_status():
    text = shown(merge([clean(), atlas(run_id="later"), scan()]))
    assert text.startswith("FAIL: 3 records: ")
    assert "through direct in record 1" in text
    assert "through direct in record 2" in text
    assert "Record 2: run later" in text


def test_findings_come_worst_first():
    findings = tuple(Finding(f"a-{level}", level, "Said.", "") for level in ("info", "warning", "error"))
    assert re.findall(r"\[a-(\w+)]", shown(clean(findings=findings))) == ["error", "warning", "info"]


def test_colour_adds_nothing_but_colour():
    coloured = shown(atlas(), 80, colour=True)
    assert "\x1b[31m" in coloured
    assert re.sub(r"\x1b\[[\d;]*m", "", coloured) == shown(atlas(), 80)


@pytest.mark.parametrize("width", [20, 30, 40, 60, 80])
def test_no_line_is_wider_than_the_terminal(width):
    text = shown(merge([atlas(), scan(), named("世界" * 30)]), width)
    assert max(map(cell_len, text.splitlines())) <= width
    assert "HostConfig" in text


def test_names_stay_text():
    text = shown(named("[red]a[/red]\x1b[2J\x9b\r\u202e"))
    assert r"[red]a[/red]\x1b[2J\x9b\r\u202e" in text
    assert text.replace("\n", "").isprintable()


def test_a_name_cannot_forge_a_verdict_line():
    assert not re.search(r"^OK", shown(named("a\nOK: fine")), re.MULTILINE)


WORDS = st.text("ab 世\n", max_size=60)


@given(WORDS, st.integers(4, 40))
def test_wrapping_fits_and_loses_nothing(text, width):
    lines = wrap(text, width)
    assert max(map(cell_len, lines)) <= width
    assert "".join("".join(lines).split()) == "".join(text.split())


@given(st.lists(st.tuples(WORDS, WORDS, WORDS), max_size=4), st.integers(10, 90))
def test_a_table_fits_and_loses_nothing(rows, width):
    lines = list(table_lines(Table("", ("X", "Y", "Z"), tuple(rows)), width, lambda text, style: text))
    assert all(cell_len(line) <= width for line in lines)
    for letter in "ab世":
        assert "".join(lines).count(letter) == "".join(map("".join, rows)).count(letter)


def test_only_nothing_looks_empty_and_only_the_whole_looks_full():
    bars = [bar_text(share) for share in (0, 0.001, 0.999, 1, 1.001)]
    assert bars == ["░░░░░░░░", "█░░░░░░░", "███████░", "████████", "███████▶"]
