"""Compose's errors quote their input, with variables filled in. Only what is known to be safe is shown."""

import os
import re
from collections.abc import Iterator

from auditor.sources.compose import discovery
from auditor.sources.compose.layers import Layers
from auditor.sources.documents import Node

HIDDEN = "<hidden>"

# Compose's own words. Each is long enough that no value is likely to be spelled so.
_PHRASES = r"""
    error decoding
    error while interpolating; failed to cast to expected type; strconv\.\w+: parsing; invalid syntax
    (?:time: )?invalid (?:size|suffix|boolean|spec|proto|duration|IP address)
    invalid (?:host|container) ?Port; invalid compose project
    invalid (?:command line string|additional host|interpolation format for|project name|type)
    write \$\$ for a literal \$; required variable \w+ is missing a value; value out of range; missing IP
    additional propert(?:y|ies); (?:is )?not allowed; is required; missing propert(?:y|ies)
    must be an? (?:string|number|integer|boolean|mapping|list|array|object)(?: or \w+)?; must be one of
    must be (?:greater|less) than(?: or equal to)?; does not match pattern(?: '\^[^' ]+')?
    unexpected type (?:int|bool|float64|string|map\[string\]interface \{\}); services\.scale
    can't set distinct values on '[a-z_.]+' and '[a-z_.]+'; can't set container_name and
    as container name must be unique; (?:refers to|depends on) undefined [a-z]+; are equal
    declares mutually exclusive `\w+` and `\w+`
    has neither an image nor a build context specified; dependency cycle detected; Circular reference
    env file; not found(?:: stat)?; no such file or directory; permission denied; is a directory
    no such service
    empty section between colons; too many colons; is declared with a trailing space; environment variable
    must consist only of lowercase alphanumeric characters, hyphens, and underscores
    as well as start with a letter or number; cannot extend service
    empty compose file
    healthcheck\.test must start either by "CMD", "CMD-SHELL" or "NONE"; it failed, and did not say why
"""
_WORD = r"""[^\s'"`:,]+"""
# A name in a field's path, and not an index.
_STEP = re.compile(r"(?<=[.\[])(?!\d+\b)[\w-]+")
# Keys whose values are a container's or a build's environment.
_ENVIRONMENTS = ("environment", "args")


class Redactor:
    def __init__(self, layers: Layers) -> None:
        files = [source.data.decode(errors="replace").replace("\0", "") for source in layers.sources]
        roots = [document.node for document in layers.documents]
        roots += [place.node for name in layers.service_names for place in layers.definitions(name)]
        written = [text for root in roots for text in _texts(root)]
        # The reason that `${NAME:?reason}` gives.
        written += [reason for text in files for reason in re.findall(r"\$\{\w+:?\?([^}$]*)", text)]
        self._written = "\n".join([*written, *(source.name for source in layers.sources)]).lower()

        assigned = [value for _, value in discovery.assignments(layers.env_files)]
        names = {name for text in (*assigned, *files) for name in re.findall(r"\$\{?(\w+)", text)}
        self._values = "\n".join([*assigned, *(os.environ.get(name, "") for name in names)]).lower()

        self._folder = os.path.join(layers.project.directory, "")  # noqa: PTH118 - for its final slash
        services = "|".join(map(re.escape, sorted(layers.service_names, key=len, reverse=True))) or "(?!)"
        phrases = "|".join([rf'service "?(?:{services})', *re.split(r"; |\n +", _PHRASES.strip())])
        field = rf"services[.\[](?:{services})\b[\w.\[\]-]*"
        self._tokens = re.compile(rf"((?:{phrases})(?!\w))|({field})|{_WORD}", re.IGNORECASE)

    def is_written(self, word: str) -> bool:
        """Whether it stands in the files, and elsewhere than in an environment's values."""
        return word.lower() in self._written

    def redact(self, text: str) -> str:
        def shown(token: re.Match[str]) -> str:
            word = token[0]
            if token[2]:
                return _STEP.sub(lambda step: step[0] if self.is_written(step[0]) else HIDDEN, word)
            return (
                word if token[1] or (self.is_written(word) and word.lower() not in self._values) else HIDDEN
            )

        text = self._tokens.sub(shown, text.replace(self._folder, ""))
        # A value's own spaces and punctuation go with it.
        return re.sub(rf"""{HIDDEN}(?:[\s'"`:,]+{HIDDEN})+""", HIDDEN, text)


def _texts(node: Node) -> Iterator[str]:
    if isinstance(node.value, str):
        yield node.value
    elif isinstance(node.value, list):
        for item in node.value:
            yield from _texts(item)
    else:
        for key, child in node.value.items():
            yield key
            # An `x-` key may hold an environment for an alias to use.
            if key not in _ENVIRONMENTS and not key.startswith("x-"):
                yield from _texts(child)
            elif isinstance(child.value, dict):
                yield from child.value
