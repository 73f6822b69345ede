"""The page, in a real headless Chromium."""

import json
import shutil

import pytest
from msgspec.structs import replace
from playwright.sync_api import sync_playwright

from auditor.model.observation import Probe
from auditor.reports import Screen, render
from auditor.reports.review import merge
from tests.reports import fleets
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
    return page.locator(".groups tbody").evaluate_all("rows => rows.map(row => row.dataset.name)")


def test_the_broken_hop_is_marked_and_the_evidence_opens_on_demand(show):
    page = show(atlas())
    assert page.locator(".hops .broken small").all_inner_texts() == ["✗ envelope"] * 2
    assert page.locator("#hosts article").count() == 2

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
    assert names(page) == []
    page.click(".project summary")
    assert len(names(page)) == 100
    page.fill("#filter", "APP-24")
    assert sorted(names(page)) == ["app-24", *(f"app-24{digit}" for digit in range(10))]
    page.select_option("#verdict", "enforced")
    assert page.inner_text("#count") == "6 of 250 containers"

    page.fill("#filter", "")
    page.select_option("#verdict", "")
    page.select_option("#sort", "name")
    assert names(page)[9:12] == ["app-9", "app-10", "app-11"]
    page.click(".more")
    assert len(names(page)) == 250


def test_printing_shows_every_row(show):
    page = show(scan(120))
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert len(names(page)) == 120


def test_the_review_reads_without_scripts(show):
    page = show(atlas(), java_script_enabled=False)
    assert "missing, lost in the task envelope" in page.inner_text("#review")


def test_dark_is_dark_on_screen_and_light_on_paper(show):
    page = show(atlas(), color_scheme="dark")
    red_in_ink = "Number(getComputedStyle(document.body).color.match(/\\d+/)[0])"
    assert page.evaluate(red_in_ink) > 200
    page.emulate_media(media="print")
    assert page.evaluate(red_in_ink) < 60


def test_names_stay_text(show):
    name = '"></script></title>`<marquee>`{{ 7 * 7 }}</marquee><!--'
    page = show(named(name))
    page.click(".raw")
    assert page.locator("marquee").count() == 0
    assert names(page) == [name]
    assert json.loads(page.inner_text("pre"))[0]["workload"] == name


def test_the_first_screen_answers_a_capacity_review(show):
    page = show(fleets.three_problems(), viewport={"width": 1280, "height": 800})
    titles = ["✗ A limit is missing", "! A container is near its limit", "! A container is throttled"]
    assert page.locator("#actions h3").all_inner_texts() == titles
    assert page.locator("#hosts dt").all_inner_texts() == ["capacity", "declared", "enforced", "used"] * 2
    assert page.locator(".first").evaluate("first => first.getBoundingClientRect().bottom") < 800


def test_an_overcommitted_host_is_no_green_page(show):
    page = show(scan())
    assert page.inner_text(".standing") == "! WARNING"
    assert "w1 is overcommitted" in page.inner_text("#actions")


def test_a_project_opens_into_rows_with_use_against_each_limit(show):
    page = show(fleets.three_problems())
    page.locator(".project summary").first.click()
    assert names(page) == ["shop/web", "shop/db"]
    assert page.locator(".use .over").get_attribute("width") == "94%"


def test_rows_that_share_their_limits_keep_their_own_use_and_evidence(show):
    page = show(fleets.audited(fleets.container("x/a", used=0.25), fleets.container("y/b", used=0.5)))
    assert "uses 32Mi (25%)" in page.inner_text("[data-name='x/a']")
    assert "uses 64Mi (50%)" in page.inner_text("[data-name='y/b']")
    page.click("[data-name='y/b'] .raw")
    assert json.loads(page.inner_text("pre"))[0]["workload"] == "y/b"


def test_a_series_has_a_trend_for_the_host_and_each_workload(show):
    page = show(merge(reversed(fleets.series(5))))

    def heights(line):
        return [100 - int(point.split(",")[1]) for point in page.get_attribute(line, "points").split()]

    assert heights("#trend polyline.used") == [25, 34, 43, 53, 62]
    assert heights("[data-name='shop/web'] .spark polyline")[::4] == [20, 94]
    assert heights("[data-name='shop/db'] .spark polyline") == [60] * 5


def test_a_long_review_prints_its_problems_and_says_so(show):
    page = show(fleets.three_problems(400))
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert names(page) == ["shop/web", "shop/db", "batch/worker"]
    assert page.text_content("#unprinted").startswith("3 of 400 rows are printed")


def test_nothing_is_wider_than_a_phone(show):
    page = show(merge([atlas(), *fleets.series(2)]), viewport={"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    assert page.locator("#review .frame").evaluate("frame => frame.scrollWidth <= frame.clientWidth")


def test_every_overcommitted_host_is_printed(show):
    busy = fleets.cluster(200, 40)
    hosts = (
        replace(host, cpus=1, memory_bytes=1) if n >= 35 else host for n, host in enumerate(busy.engines)
    )
    page = show(replace(busy, engines=tuple(hosts)))
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    printed = page.locator("#hosts h3:visible").all_inner_texts()
    assert sorted(each.split()[0] for each in printed) == [f"node-{n}" for n in range(35, 40)]
