"""Write the JSON Schemas of the record and the configuration from their types: `python -m harness.schema`."""

from pathlib import Path

import msgspec

from auditor.model.record import Record
from auditor.sources.config import Configuration

SCHEMA = Path(__file__).parent.parent / "evidence" / "record.schema.json"
CONFIG_SCHEMA = Path(__file__).parent.parent / "docs" / "config.schema.json"


def schema_text() -> bytes:
    return _text(msgspec.json.schema(Record))


def config_schema_text() -> bytes:
    schema = msgspec.json.schema(Configuration)
    schema["$defs"]["Configuration"]["patternProperties"] = {"^x-": {"description": "A place for anchors."}}
    return _text(schema)


def _text(body: dict[str, object]) -> bytes:
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **body}
    return msgspec.json.format(msgspec.json.encode(schema)) + b"\n"


if __name__ == "__main__":
    SCHEMA.write_bytes(schema_text())
    CONFIG_SCHEMA.write_bytes(config_schema_text())
