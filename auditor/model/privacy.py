"""Keep secrets out of text that goes into a record."""

import re

_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*@")


def without_credentials(text: str) -> str:
    return _CREDENTIALS.sub("", text)
