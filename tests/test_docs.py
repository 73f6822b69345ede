import ast
import re
import shlex
import socket
import subprocess
from pathlib import Path

import pytest

from auditor.judge.catalogue import areas, rules
from harness import findings_page
from harness.clusters import wait_for
from harness.engines import IMAGE
from harness.tools import ROOT

README = ROOT / "README.md"
MANUAL = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [README, ROOT / "CHANGELOG.md", *MANUAL]

SHOP = f"""\
services:
  web:
    image: {IMAGE}
    # No limit yet.
    command: [/bin/sleep, "600"]
    network_mode: none
    stop_signal: SIGKILL
"""


def blocks(language, page=README):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def shown_commands(*pages):
    """Each `auditor` line of the shell blocks that needs only the examples, with its stated status."""
    for line in "".join(block for page in pages for block in blocks("sh", ROOT / page)).splitlines():
        if line.startswith("auditor ") and " examples/" in line:
            stated = re.search(r"# exits (\d)", line)
            yield pytest.param(
                shlex.split(line, comments=True)[1:], int(stated[1]) if stated else 0, id=line[8:48]
            )


def words(output):
    """Without this machine's name, which also moves the line breaks and the columns."""
    return ["vm" if word == socket.gethostname() else word for word in re.findall(r"[^\s:─]+", output)]


@pytest.mark.system
@pytest.mark.parametrize(
    ("arguments", "status"), [*shown_commands("README.md", "docs/getting-started.md", "docs/capacity.md")]
)
def test_a_shown_command_does_what_the_page_says(auditor, engine, examples, tmp_path, arguments, status):
    (tmp_path / "examples").symlink_to(examples)

    assert auditor(*arguments).status == status


@pytest.mark.system
def test_the_readme_shows_a_real_scan_whose_fix_works(auditor, engine, tmp_path):
    file = tmp_path / "shop/compose.yaml"
    file.parent.mkdir()
    file.write_text(SHOP)
    subprocess.run(["docker-compose", "up", "-d"], cwd=file.parent, check=True)
    file.write_text(SHOP.replace("# No limit yet.", "mem_limit: 128M"))

    result = auditor("scan", COLUMNS="80")
    # The default engine needs no --host.
    as_shown = result.stdout.replace(f" --host {engine.url}", "").replace(str(tmp_path), "/srv")
    shown = words(blocks("text")[0])

    assert result.status == 2
    assert words(as_shown)[: len(shown)] == shown, as_shown
    subprocess.run(re.search(r"(?m)^    docker.*", result.stdout)[0], shell=True, check=True)
    assert auditor("scan").status == 0


@pytest.mark.system
def test_an_oom_loop_ends_when_the_scans_advice_is_followed(auditor, engine, tmp_path):
    def deploy(limit):
        hungry = '[/bin/sh, -c, "dd if=/dev/zero of=/dev/null bs=24M count=1 && exec sleep 600"]'
        settings = f"restart: always\n    mem_limit: {limit}\n    memswap_limit: {limit}"
        text = SHOP.replace("# No limit yet.", settings).replace('[/bin/sleep, "600"]', hungry)
        (tmp_path / "compose.yaml").write_text(text)
        subprocess.run(["docker-compose", "up", "-d"], cwd=tmp_path, check=True)

    def fixes():
        findings = auditor("scan", "--format", "json").json["findings"]
        return [each["fix"] for each in findings if each["code"] == "out-of-memory"]

    deploy("16m")
    (fix,) = wait_for("an OOM kill", fixes, 60)
    assert "twice as much (32Mi). Deploy the change" in fix

    deploy("32m")
    assert fixes() == []
    assert auditor("scan").status == 0


@pytest.mark.system
def test_the_readme_shows_a_real_run(auditor, engine):
    result = auditor("run", "examples/atlas.yaml", "--evidence", engine.daemon.folder, cwd=ROOT, COLUMNS="80")

    assert words(result.stdout.split("Clean-up")[0]) == words(blocks("text")[1].split("Clean-up")[0])


def test_every_make_target_that_is_named_exists():
    targets = re.search(r"\.PHONY: (.*)", (ROOT / "Makefile").read_text())[1].split()
    named = re.findall(
        r"(?m)(?:`|^|sudo )make ([\w-]+)(?=`| +#| [A-Z]|$)", "".join(map(Path.read_text, PAGES))
    )

    assert {"demo", "test"} <= set(named) <= set(targets)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_readme_lists_every_page():
    readme = README.read_text()

    assert [page.name for page in MANUAL if f"({page.relative_to(ROOT)})" not in readme] == []


def test_the_findings_page_is_current():
    assert findings_page.PAGE.read_text() == findings_page.page_text(), "Run `make schema`."


def test_every_rule_is_described_once_and_used_and_nothing_else_makes_a_finding():
    sources = [path for path in (ROOT / "auditor").rglob("*.py") if path.parent.name != "catalogue"]
    nodes = [node for path in sources for node in ast.walk(ast.parse(path.read_text()))]
    only_compared = {node.value for node in nodes if isinstance(node, ast.Attribute) and node.attr == "code"}
    used = {node.id for node in nodes if isinstance(node, ast.Name) and node not in only_compared}

    assert len(rules()) == sum(map(len, areas().values()))
    assert [code for code, rule in rules().items() if not (rule.title and rule.explanation)] == []
    assert [code for code in rules() if code.upper().replace("-", "_") not in used] == []
    assert "Finding" not in {ast.unparse(node.func) for node in nodes if isinstance(node, ast.Call)}
