import re

import msgspec

from auditor.model.result import Result
from auditor.reports import Screen

# JSON lets the C1 controls stand unescaped, and some terminals obey them.
_C1_CONTROL = re.compile(r"[\x80-\x9f]")


def render(result: Result, screen: Screen) -> str:
    text = msgspec.json.format(msgspec.json.encode(result)).decode() + "\n"
    return text if text.isascii() else _C1_CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
