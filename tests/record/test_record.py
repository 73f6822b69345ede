import json

import jsonschema
import msgspec
import pytest

from auditor.jobs.verify import contradictions_in
from auditor.model.result import InputError
from auditor.record import read_record
from harness.schema import SCHEMA, schema_text

REFERENCE = SCHEMA.parent / "reference"
ATLAS = REFERENCE / "format-1-atlas.json"


def leaves(value, *path):
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(inner, *path, key)
    else:
        yield (*path, value)


def test_the_schema_is_the_one_that_the_types_give():
    assert SCHEMA.read_bytes() == schema_text(), "run `make schema`"


@pytest.mark.parametrize("path", sorted(REFERENCE.glob("format-*.json")), ids=lambda path: path.stem)
def test_every_kept_record_opens_whole_and_still_follows_from_its_observations(path):
    stored = json.loads(path.read_text())
    record = read_record(str(path))

    jsonschema.validate(stored, json.loads(SCHEMA.read_text()))
    assert set(leaves(stored)) <= set(leaves(json.loads(msgspec.json.encode(record))))
    assert list(contradictions_in(record)) == []


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda text: text[: len(text) // 2], "cut off"),
        (lambda text: "", "cut off"),
        (lambda text: '{"format": 3, "anything": []}', "has format 3"),
        (lambda text: '{"workloads": []}', "not a record"),
        (lambda text: text.replace('"engine": 0', '"engine": 7'), "does not list"),
    ],
)
def test_a_record_that_cannot_be_read_says_why(tmp_path, spoil, words):
    path = tmp_path / "record.json"
    path.write_text(spoil(ATLAS.read_text()))

    with pytest.raises(InputError, match=words):
        read_record(str(path))


def test_a_record_saved_on_windows_reads_the_same(tmp_path):
    path = tmp_path / "record.json"
    path.write_text(ATLAS.read_text(), encoding="utf-8-sig", newline="\r\n")

    assert read_record(str(path)) == read_record(str(ATLAS))
