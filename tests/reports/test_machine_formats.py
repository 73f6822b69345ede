"""Each format is read back by a parser that shares no code with its writer."""

import csv
import io
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from junitparser import Error, Failure, JUnitXml, Skipped
from markdown_it import MarkdownIt
from prometheus_client.parser import text_string_to_metric_families

from auditor.model.observation import Probe
from auditor.model.record import Cleanup, DryRun, OwnedObject, Policy
from auditor.model.result import Finding, Problem, Result, Status
from auditor.reports import Screen, markdown, render
from auditor.reports.review import merge
from tests.reports.records import CPU, MI, atlas, check, clean, enforced, named, record, replica, scan

MARKUP = '<img src=x> | *a* _b_ [c](d) ![e](f) &amp; "g" \\ ~~h~~ ]]> {i="j"}'


def junit(result):
    return JUnitXml.fromstring(render(result, "junit", Screen()).encode())


def faults(result):
    return [(case.name, type(fault)) for suite in junit(result) for case in suite for fault in case.result]


def samples(result):
    families = text_string_to_metric_families(render(result, "prometheus", Screen()))
    return [sample for family in families for sample in family.samples]


def gauge(result, name, **labels):
    (value,) = (s.value for s in samples(result) if s.name == name and labels.items() <= s.labels.items())
    return value


def sheet(result):
    return list(csv.DictReader(io.StringIO(render(result, "csv", Screen()), newline="")))


def markdown_tokens(result):
    return (
        MarkdownIt("commonmark")
        .enable(["table", "strikethrough"])
        .parse(render(result, "markdown", Screen()))
    )


# But for the last, each claims status 0, as a record that was cut short or edited might.
NOT_PASSES = {
    "interrupted": clean(status="interrupted"),
    "failed": clean(status="failed"),
    "empty": record(),
    "unread": record(replica(check("cpu", "configured", declared=CPU, engine=CPU))),
    "inconclusive": record(replica(enforced("cpu", CPU, probe=Probe("inconclusive", "busy host")))),
    "lost": atlas(exit_status=Status.HOLDS, findings=()),
    "not as expected": clean(policy=Policy(expect={"direct": "missing"})),
    "required": scan(policy=Policy(require=("memory",))),
    "not cleaned": clean(cleanup=Cleanup()),
    "left behind": clean(cleanup=Cleanup(True, (OwnedObject("container", "c", False),))),
    "merged": merge([clean(), clean(status="failed")]),
    "no record": Result(exit_status=Status.COULD_NOT_CHECK, errors=(Problem("engine", "It is down."),)),
}


def passes_in_each_format(result):
    return {
        "table": render(result, "table", Screen()).startswith("OK"),
        "markdown": render(result, "markdown", Screen()).startswith("### ✓ OK"),
        "html": "<title>OK" in render(result, "html", Screen()),
        "csv": any(row["result"] == "OK" for row in sheet(result)) or not sheet(result),
        "junit": junit(result).failures + junit(result).errors == 0,
        "prometheus": gauge(result, "auditor_ok") == 1 or gauge(result, "auditor_exit_status") == 0,
    }


@pytest.mark.parametrize("name", NOT_PASSES)
def test_no_format_shows_a_pass_for(name):
    assert [each for each, passes in passes_in_each_format(NOT_PASSES[name]).items() if passes] == []


def test_every_format_shows_a_pass_for_a_clean_run():
    assert all(passes_in_each_format(clean()).values())


def test_a_dry_run_is_no_pass():
    dry_run = DryRun(engine="a private engine", would_make=())
    assert render(dry_run, "table", Screen()).startswith("NOTHING CHECKED")
    assert faults(dry_run) == [("verdict", Skipped)]
    assert gauge(dry_run, "auditor_ok") == 0


def test_junit_has_a_case_for_each_limit_and_true_counts():
    report = junit(atlas())
    stated = report.tests, report.failures, report.errors
    report.update_statistics()
    assert stated == (report.tests, report.failures, report.errors) == (15, 9, 0)
    assert {suite.name: suite.failures for suite in report} == {
        "auditor": 3,
        "direct": 0,
        "orch v0.3.0 (a model)": 6,
    }
    names = [(case.classname, case.name) for suite in report for case in suite]
    assert len(set(names)) == len(names)


def test_junit_gives_the_time_that_the_run_took():
    report = junit(atlas())
    assert report.time == sum(suite.time for suite in report) == 2
    assert sum(case.time for suite in report for case in suite) == 2
    assert junit(Result()).time == 0


def test_junit_tells_a_failure_from_what_could_not_be_checked():
    assert ("cpu of replica 1", Failure) in faults(atlas())
    assert faults(NOT_PASSES["unread"]) == [("verdict", Error), ("cpu of replica 1", Error)]
    allowed = record(*NOT_PASSES["unread"].replicas, policy=Policy(allow_unverified=True))
    assert faults(allowed) == [("cpu of replica 1", Skipped)]


def test_prometheus_counts_verdicts_and_capacity():
    result = atlas()
    assert gauge(result, "auditor_checks", resource="cpu", verdict="missing", lost_at="envelope") == 3
    assert gauge(result, "auditor_node_cpu_cores", path="direct", amount="enforced") == 0.75
    assert gauge(result, "auditor_node_memory_bytes", path="envelope", amount="declared") == 384 * MI
    assert gauge(result, "auditor_node_memory_bytes", path="envelope", amount="enforced") == 0
    assert gauge(result, "auditor_finished_timestamp_seconds") == 1798884002


def test_prometheus_repeats_no_series_for_two_scans_of_one_host():
    series = [(s.name, *sorted(s.labels.items())) for s in samples(merge([scan(), scan(run_id="later")]))]
    assert len(set(series)) == len(series)


def test_csv_has_exact_amounts_for_each_replica():
    rows = sheet(atlas(findings=()))
    assert len(rows) == 12
    wanted = {"declared": "134217728", "kernel": "", "verdict": "missing", "lost_at": "envelope"}
    assert wanted.items() <= rows[-1].items()
    assert sheet(NOT_PASSES["unread"])[0]["kernel"] == "not read"


def test_csv_names_a_finding_on_the_rows_that_it_is_about():
    finding = Finding("gone", "error", "", "", workload="atlas-api", path="envelope", resource="cpu,memory")
    assert [row["findings"] for row in sheet(atlas(findings=(finding,)))] == [""] * 6 + ["gone"] * 6


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1", "\r=1"])
def test_csv_holds_no_formula(name):
    cells = [cell for row in sheet(named(name)) for cell in row.values()]
    assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]


def test_names_come_back_as_they_went_in():
    result = named(MARKUP)
    assert sheet(result)[0]["workload"] == MARKUP
    assert gauge(result, "auditor_checks", workload=MARKUP, node=MARKUP) == 1
    assert [suite.name for suite in junit(result)] == ["auditor", MARKUP]


def test_markdown_keeps_names_as_text():
    tokens = markdown_tokens(named(MARKUP))
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} <= {
        "text",
        "html_inline",
        "code_inline",
        "strong_open",
        "strong_close",
    }
    tags = {child.content for child in inline if child.type == "html_inline"}
    assert tags <= {"<b>", "</b>", "<br>", "<sub>", "</sub>"}
    assert MARKUP in [child.content for child in inline]


def test_markdown_mentions_nobody():
    assert "@team" not in render(named("@team"), "markdown", Screen())


def test_markdown_says_what_it_leaves_out_to_fit_a_job_summary(monkeypatch):
    monkeypatch.setattr(markdown, "_MOST_BYTES", 5000)
    text = render(scan(200), "markdown", Screen())
    left_out = int(re.search(r"(\d+) more rows left out", text)[1])
    assert len(text.encode()) <= 5000
    assert text.count("app-") + left_out == 200


@settings(max_examples=40)
@given(st.text(min_size=1).filter(lambda text: text != "declared") | st.text('`|\\\n<>"#-1. ', min_size=1))
def test_any_name_leaves_every_format_well_formed(name):
    result = named(name)
    assert len(faults(result)) == 4
    assert sum(sample.name == "auditor_checks" for sample in samples(result)) == 1
    assert len(sheet(result)) == 2
    assert json.loads(render(result, "json", Screen()))["replicas"][0]["workload"] == name
    blocks = [token.type for token in markdown_tokens(result)]
    assert (blocks.count("heading_open"), blocks.count("td_open"), blocks.count("html_block")) == (1, 9, 0)
