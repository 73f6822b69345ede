"""All that the journal, the sweep and `verify` know of a runtime."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from auditor.model.host import Host
from auditor.model.record import ObjectKind


class Found(NamedTuple):
    kind: ObjectKind
    id: str
    name: str
    labels: dict[str, str]
    # These have no labels, and go with their container.
    anonymous_volumes: tuple[str, ...] = ()
    # The ID of a container's image, or the name of a pod's first.
    image: str = ""

    def runs(self, image_id: str) -> bool:
        # Podman leaves out the algorithm in some replies.
        return bool(self.image) and self.image.removeprefix("sha256:") == image_id.removeprefix("sha256:")


class Owner(Protocol):
    """It makes no check of ownership itself. Each call fails only with an `EngineError`."""

    # Those that can be listed, in the order of removal.
    kinds: Sequence[ObjectKind]
    # Those that go with another object, and can only be looked for.
    watched_kinds: Sequence[ObjectKind] = ()

    @property
    def host(self) -> Host: ...

    def identity(self) -> str | None:
        """Asked afresh, since another engine may have taken the address."""

    def listed(self, kind: ObjectKind, labels: Sequence[str] = ()) -> list[Found]: ...

    def remove(self, kind: ObjectKind, object_id: str) -> None:
        """One that is already gone is no error."""

    def is_absent(self, kind: ObjectKind, object_id: str) -> bool:
        """True only on the runtime's own "not found"."""

    def close(self) -> None: ...

    def labelled(self, kind: ObjectKind, label: str) -> list[Found]:
        """The objects that have `label`, which is `KEY` or `KEY=VALUE`."""
        key, has_value, value = label.partition("=")
        # Removals follow from this list, so it does not rest on the runtime, or a proxy, heeding the filter.
        return [
            found
            for found in self.listed(kind, [label])
            if key in found.labels and (not has_value or found.labels[key] == value)
        ]
