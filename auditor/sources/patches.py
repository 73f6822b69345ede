"""Whether a kustomization's patch may leave a container without a limit. It is read, and never applied."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

# Where a JSON patch reaches a limit, or something that holds one.
_HOLDS_LIMIT = (
    r"(/spec(/jobTemplate(/spec)?)?(/template(/spec)?)?)?(?P<container>/(initC|c)ontainers(/[^/]+)?)?"
    r"(?P<resources>/resources(/limits(?P<amount>/cpu|/memory)?)?)?/?"
)
_CONTAINER_LISTS = ("containers", "initContainers")


def container_names(manifests: Iterable[Any]) -> set[str]:
    return {str(each.get("name")) for manifest in manifests for each in _containers(manifest)}


def may_unlimit(patch: Any, required: Collection[str], known: Collection[str]) -> bool:
    """`known` names the containers that were checked. Any other in a patch is one that it adds."""
    if isinstance(patch, list):
        return any(_operation_may(each, required) for each in patch if isinstance(each, dict))
    added = (each for each in _containers(patch) if str(each.get("name")) not in known)
    if any(each.get("$patch") != "delete" and _lacks(each, required) for each in added):
        return True
    return any(_merge_may(path, part) for path, part in _parts(patch))


def _operation_may(operation: dict[str, Any], required: Collection[str]) -> bool:
    kind, value = operation.get("op"), operation.get("value")
    if kind == "move" and _operation_may({"op": "remove", "path": operation.get("from")}, required):
        return True
    place = re.fullmatch(_HOLDS_LIMIT, str(operation.get("path")))
    if place is None or kind == "test":
        return False
    if place["resources"]:
        return not (place["amount"] and _is_amount(value))
    if kind == "remove":
        return False
    if kind == "add" and place["container"]:
        return any(_lacks(each, required) for each in (value if isinstance(value, list) else [value]))
    return True


def _merge_may(path: str, part: Any) -> bool:
    if not (place := re.fullmatch(_HOLDS_LIMIT, path)):
        return False
    if place["amount"]:
        return not _is_amount(part)
    order = part.get("$patch") if isinstance(part, dict) else None
    return order == "replace" or bool(place["resources"] and (part is None or order == "delete"))


def _is_amount(value: Any) -> bool:
    return bool(re.match(r"\+?[0.]*[1-9]", str(value)))


def _lacks(container: Any, required: Collection[str]) -> bool:
    parts = dict(_parts(container))
    return any(not _is_amount(parts.get(f"/resources/limits/{each}")) for each in required if each != "pids")


def _containers(data: Any) -> Iterator[dict[str, Any]]:
    for path, part in _parts(data):
        if isinstance(part, list) and path.rpartition("/")[2] in _CONTAINER_LISTS:
            yield from (each for each in part if isinstance(each, dict))


def _parts(data: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each with its path, as a JSON patch would write it."""
    yield path, data
    if isinstance(data, dict | list):
        for key, part in data.items() if isinstance(data, dict) else enumerate(data):
            yield from _parts(part, f"{path}/{key}")
