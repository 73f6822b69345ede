import pytest

from auditor.model.result import InputError
from auditor.sources import ReadOptions, load
from auditor.sources.dialects import recognise
from auditor.sources.documents import SourceFile, documents

WEB = "name: web\nimage: busybox\nreplicas: 1\n"
POD = "apiVersion: v1\nkind: Pod\nmetadata: {name: job}\nspec:\n  containers: [{name: c, image: a}]\n"


@pytest.fixture
def folder(tmp_path):
    def write(**files):
        for name, text in files.items():
            (tmp_path / f"{name}.yaml").write_text(text)
        return [str(tmp_path)]

    return write


def categories(files, **options):
    with pytest.raises(InputError) as raised:
        load(files, ReadOptions(**options))
    return [problem.category for problem in raised.value.problems]


@pytest.mark.parametrize(
    ("text", "dialect"),
    [
        (WEB, "orch"),
        (WEB + "volumes: []\n", "orch"),
        ('{"Spec": {}}', "orch"),
        ('{"services": [{"spec": {}}]}', "orch"),
        ("[]", "orch"),
        ("name: shop\nservices: {}\n", "compose"),
        ("include: [a.yaml]\n", "compose"),
        (POD, "kubernetes"),
        ("apiVersion: v2\nname: chart\n", None),
        ("just text", None),
    ],
)
def test_content_decides_the_dialect(text, dialect):
    assert recognise(documents(SourceFile("f", text.encode()))[0]) == dialect


def test_a_folder_may_mix_dialects_and_hold_other_files(folder):
    declared = load(folder(a=WEB, b=POD, c="colour: blue\n"))
    assert [workload.dialect for workload in declared.workloads] == ["orch", "kubernetes"]
    assert [finding.code for finding in declared.findings if finding.file.endswith("c.yaml")] == [
        "file-skipped"
    ]
    assert len(declared.inputs) == 3


def test_a_folder_of_other_files_is_no_pass(folder):
    assert categories(folder(c="colour: blue\n")) == ["required"]


def test_the_dialect_option_overrides(folder):
    assert categories(folder(a="colour: blue\n"), dialect="orch")[0] == "unknown-field"


def test_one_bad_file_hides_no_other(folder):
    assert categories(folder(a="a: [\n", b=WEB + "x: 1\n", c="name: c\n")) == [
        "syntax",
        "unknown-field",
        "required",
    ]


def test_names_are_unique(folder):
    assert categories(folder(a=WEB, b=WEB)) == ["duplicate-name"]


def test_replicas_are_limited(folder):
    assert load(folder(a="name: a\nimage: b\nreplicas: 100000\n")).workloads[0].replicas == 100_000
    assert categories(folder(a="name: a\nimage: b\nreplicas: 100001\n")) == ["limit"]
