"""A result as JSON, for standard output and for a saved record alike."""

import msgspec
from msgspec.structs import replace

from auditor.model.record import Record
from auditor.model.result import Result

# Past this many, each replica has one line. Indented, a record is 60% larger, and nobody reads it by eye.
MOST_INDENTED = 1000


def as_json(result: Result) -> bytes | bytearray:
    if not isinstance(result, Record) or len(result.replicas) <= MOST_INDENTED:
        return msgspec.json.format(msgspec.json.encode(result)) + b"\n"
    opening = b'\n  "replicas": ['
    before, _, after = as_json(replace(result, replicas=())).partition(opening)
    text, encoder = bytearray(before + opening), msgspec.json.Encoder()
    for number, replica in enumerate(result.replicas):
        text += b",\n    " if number else b"\n    "
        encoder.encode_into(replica, text, -1)
    text += b"\n  " + after
    return text
