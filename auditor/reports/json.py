import msgspec

from auditor.model.result import Result
from auditor.reports import Screen


def render(result: Result, screen: Screen) -> str:
    return msgspec.json.format(msgspec.json.encode(result)).decode() + "\n"
