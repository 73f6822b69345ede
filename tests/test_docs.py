import ast
import re
import shlex

import pytest

from auditor.judge.catalogue import areas, rules
from harness import findings_page
from harness.tools import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def shown_commands(page):
    """Each `auditor` line of a page's shell blocks that needs only the examples, with its stated status."""
    for block in re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL):
        for line in block.splitlines():
            if line.startswith("auditor ") and " examples/" in line:
                stated = re.search(r"# exits (\d)", line)
                yield pytest.param(
                    shlex.split(line, comments=True)[1:], int(stated[1]) if stated else 0, id=line[8:48]
                )


@pytest.mark.system
@pytest.mark.parametrize(
    ("arguments", "status"), [*shown_commands("README.md"), *shown_commands("docs/capacity.md")]
)
def test_a_shown_command_does_what_the_page_says(auditor, engine, examples, tmp_path, arguments, status):
    (tmp_path / "examples").symlink_to(examples)

    assert auditor(*arguments).status == status


@pytest.mark.system
def test_the_readme_shows_the_real_output(auditor, engine):
    (shown,) = re.findall(r"```text\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    result = auditor("run", "examples/atlas.yaml", "--evidence", engine.daemon.folder, cwd=ROOT, COLUMNS="80")

    def without_host(text):
        # The placement column starts with this machine's name.
        return re.sub(r"(?m)^(  cpu 250m) +\S+ +", r"\1 ", text).split("Clean-up")[0].split()

    assert without_host(result.stdout) == without_host(shown)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()

    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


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
