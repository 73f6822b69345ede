"""The page, in a real headless Chromium."""

import json
import shutil

import pytest
from playwright.sync_api import sync_playwright

from auditor.model.observation import Probe
from auditor.reports import Screen, render
from tests.reports.records import CPU, atlas, check, lost, named, record, replica, scan

pytestmark = pytest.mark.system


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "Chromium is not installed. `make test` installs it."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(browser, tmp_path):
    """Open a result's page. Afterwards, it must have asked for nothing and logged nothing."""
    file = tmp_path / "page.html"
    pages, requests, messages = [], [], []

    def open_page(result, **options):
        file.write_text(render(result, "html", Screen()), encoding="utf-8")
        page = browser.new_page(offline=True, **options)
        pages.append(page)
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: messages.append(message.text))
        page.on("pageerror", lambda error: messages.append(error.message))
        page.goto(file.as_uri())
        return page

    yield open_page
    for page in pages:
        page.close()
    assert set(requests) == {file.as_uri()}
    assert messages == []


def names(page):
    return page.locator("#groups tbody").evaluate_all("rows => rows.map(row => row.dataset.name)")


def test_the_broken_hop_is_marked_and_the_evidence_opens_on_demand(show):
    page = show(atlas())
    assert page.locator(".hops .broken small").all_inner_texts() == ["✗ envelope"] * 2
    assert page.locator("#nodes article").count() == 2

    assert page.locator("pre").count() == 0
    page.locator(".raw").first.click()
    assert [each["path"] for each in json.loads(page.inner_text("pre"))] == ["envelope"] * 3
    assert not page.locator(".cleanup code").is_visible()
    page.click(".cleanup summary")
    assert page.inner_text(".cleanup code") == "c" * 64


def test_a_probe_is_drawn_against_its_limit(show):
    page = show(record(replica(lost("cpu", CPU, probe=Probe("exceeded", "", CPU, 4 * CPU)))))
    measured = page.locator(".probe .exceeded").evaluate("bar => bar.width.baseVal.value")
    limit = page.locator(".probe line").evaluate("line => line.x1.baseVal.value")
    assert measured / limit == pytest.approx(4, rel=0.01)


def test_a_hop_that_was_not_read_says_so(show):
    page = show(record(replica(check("cpu", "configured", declared=CPU, engine=CPU))))
    assert page.inner_text(".hops .unread").split() == ["kernel", "not", "read"]


def test_filter_and_sort_reach_rows_beyond_the_first_page(show):
    page = show(scan(250))
    assert len(names(page)) == 100
    page.fill("#filter", "APP-24")
    assert sorted(names(page)) == ["app-24", *(f"app-24{digit}" for digit in range(10))]
    page.select_option("#verdict", "enforced")
    assert page.inner_text("#count") == "6 of 250 replicas"

    page.fill("#filter", "")
    page.select_option("#verdict", "")
    page.select_option("#sort", "name")
    assert names(page)[9:12] == ["app-9", "app-10", "app-11"]
    page.click("#more")
    assert len(names(page)) == 250


def test_printing_shows_every_row(show):
    page = show(scan(120))
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert len(names(page)) == 120


def test_the_review_reads_without_scripts(show):
    page = show(atlas(), java_script_enabled=False)
    assert "missing, lost at envelope" in page.inner_text("#groups")


def test_dark_is_dark_on_screen_and_light_on_paper(show):
    page = show(atlas(), color_scheme="dark")
    red_in_ink = "Number(getComputedStyle(document.body).color.match(/\\d+/)[0])"
    assert page.evaluate(red_in_ink) > 200
    page.emulate_media(media="print")
    assert page.evaluate(red_in_ink) < 60


def test_names_stay_text(show):
    name = '"></script></title><marquee>{{ 7 * 7 }}</marquee><!--'
    page = show(named(name))
    page.click(".raw")
    assert page.locator("marquee").count() == 0
    assert names(page) == [name]
    assert json.loads(page.inner_text("pre"))[0]["workload"] == name
