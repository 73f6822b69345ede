"""Write the record's JSON Schema from its types: `python -m harness.schema`."""

from pathlib import Path

import msgspec

from auditor.model.record import Record

SCHEMA = Path(__file__).parent.parent / "evidence" / "record.schema.json"


def schema_text() -> bytes:
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(Record)}
    return msgspec.json.format(msgspec.json.encode(schema)) + b"\n"


if __name__ == "__main__":
    SCHEMA.write_bytes(schema_text())
