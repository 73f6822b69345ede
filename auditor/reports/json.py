import re

from auditor.json_text import as_json
from auditor.model.result import Result
from auditor.reports import Screen

# JSON lets the C1 controls stand unescaped, and some terminals obey them.
_C1_CONTROL = re.compile(r"[\x80-\x9f]")


def render(result: Result, screen: Screen) -> str:
    text = as_json(result).decode()
    return text if text.isascii() else _C1_CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
