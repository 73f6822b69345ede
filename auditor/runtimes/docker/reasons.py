"""Why a container did not start. The engine's words may quote a command, a volume's options or a token."""

import re

# Only what one of these matches is repeated.
_HARMLESS = "|".join(
    (
        r"no suitable node(?: \([a-z\d ,;-]+\))?",
        r"non-zero exit \(\d+\)",
        r"executable file not found in \$PATH",
        r"Bind for [\d.:a-f\[\]]+ failed: port is already allocated",
        r"bind: address already in use",
        r"bind source path does not exist",
        r"Minimum memory(?:swap)? (?:limit|reservation) [\w ]+",
        r"Range of CPUs is from [\d.]+ to [\d.]+, as there are only \d+ CPUs available",
        r"Requested CPUs are not available - requested [\d,-]+, available: [\d,-]+",
        r"CPU cfs (?:quota|period) can ?not be \w+ than \w+",
        r"\b(?:cpu|cpuset|memory|pids)\.[a-z_.]+: (?:invalid argument|no such file or directory)",
        r"container init was OOM-killed",
        r"No such image",
        r"pull access denied",
        r"unhealthy container",
        r"error while mounting volume|failed to mount local volume|error mounting",
        r"failed to initialize logging driver",
        r"unable to find (?:user|group)",
        r"could not select device driver",
        r"no space left on device",
        r"exec format error",
        r"no such file or directory",
        r"permission denied|operation not permitted",
    )
)
_HIDDEN = "the engine's reason is left out, since it may quote a secret (`{}` shows it)"


def harmless(error: str, shown_by: str = "docker inspect") -> str:
    if not error:
        return ""
    found = ": ".join(dict.fromkeys(re.findall(_HARMLESS, error, re.IGNORECASE))) or _HIDDEN.format(shown_by)
    return f"its command cannot be run: {found}" if re.search(r"\bexec\b", error) else found
