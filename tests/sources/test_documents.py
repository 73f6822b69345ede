import json

import msgspec
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from auditor.model.result import InputError
from auditor.sources import files
from auditor.sources.documents import SourceFile, convert, documents, read_files


def parse(text, name="f.yaml"):
    return documents(SourceFile(name, text if isinstance(text, bytes) else text.encode()))


def refusal(text, name="f.yaml"):
    with pytest.raises(InputError) as raised:
        parse(text, name)
    problem = raised.value.problems[0]
    assert problem.file == name
    return problem.category, problem.line


def test_scalars_are_typed_as_go_types_them():
    (document,) = parse("[yes, 1e3, 010, 09, '1', !!str 2, 1:30, 2020-01-01, ~, True, 1_0, 0x10]")
    assert document.data == ["yes", 1000.0, 8, 9.0, "1", "2", "1:30", "2020-01-01", None, True, 10, 16]


def test_many_documents_keep_their_lines_and_empty_ones_go():
    first, second = parse("---\n# nothing\n---\na: 1\n---\nb:\n  - x\n  - c:\n      2\n")
    assert (first.line("a"), second.line("b", 1, "c"), second.line("b", 0, "absent")) == (4, 8, 7)


def test_merges_are_shallow_and_the_first_wins():
    (document,) = parse("a: &a {x: 1, y: {p: 1}}\nb: &b {x: 2, z: 3}\nc: {<<: [*a, *b], y: {q: 2}}\n")
    assert document.data["c"] == {"x": 1, "y": {"q": 2}, "z": 3}


def test_json_lines():
    (document,) = parse('\n{"a": "}\\"",\n "b": [1,\n  {"c": null}]}', "f.json")
    assert [document.line(*path) for path in [(), ("b", 0), ("b", 1, "c"), ("b", 9)]] == [2, 3, 4, 3]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text"), [("f.yaml", "a: 1\r\né: ü\r\n"), ("f.json", '{"a":1,\r\n"é":"ü"}')]
)
def test_windows_files(encoding, name, text):
    (document,) = parse(text.encode(encoding), name)
    assert (document.data, document.line("é")) == ({"a": 1, "é": "ü"}, 2)


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**62), 2**62) | st.text("ab é\n\"'#:-[]"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("abc "), inner, max_size=3),
)


@given(VALUES)
def test_what_was_written_is_read_back(value):
    for text in (json.dumps([value]), yaml.safe_dump([value])):
        assert parse(text)[0].data == [value]


@pytest.mark.parametrize(
    ("text", "name", "expected"),
    [
        ("a: 1\nb: 2\na: 3\n", "f.yaml", ("duplicate-key", 3)),
        ("a:\n\tb: 1\n", "f.yaml", ("syntax", 2)),
        ("a: 1\nb: {{ .Values.x }}\n", "f.yaml", ("syntax", 2)),
        ("a: &a [*a]\n", "f.yaml", ("syntax", 1)),
        (b"a: 1\nb: caf\xe9 x\n", "f.yaml", ("syntax", 2)),
        (b'{"a":\n"caf\xe9"}', "f.json", ("syntax", 2)),
        ('{"a": 1,\n}', "f.json", ("syntax", 2)),
        ('{"a":\n[1,\n', "f.json", ("syntax", 2)),
        ("a: " + "[" * 100_000, "f.yaml", ("limit", 1)),
        ("[" * 100_000, "f.json", ("limit", None)),
        ("[" * 101 + "]" * 101, "f.json", ("limit", None)),
        (
            "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200)),
            "f",
            ("limit", 100),
        ),
        (
            "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 10}]\n" for n in range(20)),
            "f.yaml",
            ("limit", 7),
        ),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_refusals(text, name, expected):
    assert refusal(text, name) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a:\n\tb: 1\n", "tabs"),
        ("```yaml\na: 1\n```\n", "Markdown fence"),
        ("a:\u00a01\nb: 2\n", "no-break space"),
        ('// note\n{\n"a": 1}', "// comments"),
        ("a: 1\n{{- if .Values.b }}\n", "render it first"),
    ],
)
def test_syntax_errors_name_their_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        parse(text)


class Host(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    cores: int = 1


class Hosts(msgspec.Struct):
    hosts: tuple[Host, ...]


@pytest.mark.parametrize(
    ("text", "category", "field", "line", "says"),
    [
        ("hosts:\n- name: a\n  core: 2\n", "unknown-field", "hosts[0].core", 3, "Did you mean 'cores'?"),
        ("hosts:\n- name: a\n- cores: 2\n", "required", "hosts[1].name", 3, "is required"),
        ("hosts:\n- name: a\n  cores: two\n", "type", "hosts[0].cores", 3, "Expected `int`"),
        ('{"hosts": [],\n"hosts": []}', "duplicate-key", "hosts", 2, "repeated"),
    ],
)
def test_convert_names_the_place(text, category, field, line, says):
    with pytest.raises(InputError) as raised:
        convert(parse(text)[0], Hosts)
    (problem,) = raised.value.problems
    assert (problem.category, problem.field, problem.line) == (category, field, line)
    assert says in problem.message


def test_a_folder_gives_its_manifests_once(tmp_path):
    for name in ("b.yml", "a.json", "notes.txt", ".hidden.yaml"):
        (tmp_path / name).write_text("{}")
    sources = read_files([str(tmp_path), str(tmp_path / "b.yml")])
    assert [source.name for source in sources] == [str(tmp_path / "a.json"), str(tmp_path / "b.yml")]


def test_every_unreadable_file_is_reported(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 1 << 20)
    with pytest.raises(InputError) as raised:
        read_files([str(tmp_path / "absent.yaml"), "/dev/zero", str(tmp_path), "caf\udce9.yaml"])
    assert [problem.category for problem in raised.value.problems] == ["file", "limit", "file", "file"]
    assert raised.value.problems[-1].file == "caf?.yaml"
