"""The evidence record: write and read."""

from codecs import BOM_UTF8
from pathlib import Path

import msgspec

from auditor.files import read_past, replace_file
from auditor.json_text import as_json
from auditor.model.record import FORMAT, Record
from auditor.model.result import AuditorError, InputError, Problem
from auditor.privacy import masked
from auditor.record.migration import migrated

MAX_RECORD_BYTES = 512 << 20


class _Versioned(msgspec.Struct):
    format: int


class _Marks(_Versioned):
    """What a record of any format has, and no other result."""

    run_id: str


def holds_record(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            data = read_past(file, MAX_RECORD_BYTES)
        msgspec.json.decode(data.removeprefix(BOM_UTF8), type=_Marks)
    except (OSError, ValueError, msgspec.DecodeError, RecursionError):
        return False
    return True


def write_record(record: Record, path: Path) -> None:
    """Replace the record atomically. Only its own run, or the recovery of that run, may call this."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, as_json(record), partial_path(path))
    except OSError as error:
        message = f"Cannot write the record ({error.strerror}). Name a folder with room with --evidence."
        raise AuditorError(Problem("evidence", message, masked(str(path)))) from error


def partial_path(path: Path) -> Path:
    """Always the same, so that recovery can remove one that a killed run left."""
    return path.with_name(f".{path.name}.partial")


def read_record(path: str) -> Record:
    def refused(category: str, message: str) -> InputError:
        return InputError(Problem(category, message, path))

    try:
        with Path("/dev/stdin" if path == "-" else path).open("rb") as file:
            data = read_past(file, MAX_RECORD_BYTES)
    except OSError as error:
        raise refused("file", f"Cannot read the record: {error.strerror}.") from error
    if len(data) > MAX_RECORD_BYTES:
        raise refused("limit", f"A record may have at most {MAX_RECORD_BYTES >> 20} MiB.")
    try:
        text = data.decode("utf-8-sig")
        version = msgspec.json.decode(text, type=_Versioned).format
        if version > FORMAT:
            raise refused(
                "format",
                f"This record has format {version}, and this auditor reads up to {FORMAT}. Upgrade it.",
            )
        record = msgspec.json.decode(text, type=Record)
    except msgspec.ValidationError as error:
        raise refused("type", f"This is not a record of a run or a scan: {error}.") from error
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise refused("syntax", f"This record is cut off, or is not JSON: {error}.") from error
    indexes = [replica.engine for replica in (*record.replicas, *record.ended)]
    indexes += [each.engine for each in record.cleanup.objects if each.engine is not None]
    if not all(0 <= index < len(record.engines) for index in indexes):
        raise refused("range", "This record names an engine that it does not list.")
    return migrated(record)
