import re

from auditor.json_text import as_json
from auditor.model.result import Result
from auditor.reports import Screen

# JSON lets the C1 controls stand unescaped, and some terminals obey them.
_C1_CONTROL = rb"\xc2([\x80-\x9f])"


def render(result: Result, screen: Screen) -> str:
    return encode(result).decode()


def encode(result: Result) -> bytes | bytearray:
    data = as_json(result)
    return data if data.isascii() else re.sub(_C1_CONTROL, lambda match: b"\\u%04x" % match[1][0], data)
