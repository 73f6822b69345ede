"""A session's part of one engine. Containers are made only through here, so none escapes the journal."""

from collections.abc import Mapping
from typing import Any

from auditor.lab.session import Lab, Session
from auditor.runtimes.docker.client import Engine
from auditor.runtimes.docker.owner import DockerOwner
from auditor.runtimes.docker.replies import Created


class DockerLab(Lab):
    def __init__(self, session: Session, engine: Engine, index: int = 0) -> None:
        super().__init__(session, DockerOwner(engine), index)
        self.engine = engine
        # Set once the stand-in image is chosen.
        self.image_id = self.image_reference = ""
        # The run made that image, so nobody else has a use for it.
        self.image_is_own = False
        # Under the snap, AppArmor lets no container start with it.
        self.security_options = [] if engine.host.snap else ["no-new-privileges"]

    def create_container(self, role: str, body: Mapping[str, Any]) -> Created:
        ours = {
            "Labels": body.get("Labels", {}) | self.labels,
            "HostConfig": body.get("HostConfig", {}) | {"SecurityOpt": self.security_options},
        }
        with self.creating("container", self.unique_name(role)) as claim:
            created = self.engine.create(claim.name, {**body, **ours})
        self.settle(claim, (created.id, claim.name))
        return created
