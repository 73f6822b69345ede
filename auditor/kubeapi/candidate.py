"""An object that is about to be applied, and where it was written."""

from msgspec import Struct

from auditor.kubeapi.objects import Object
from auditor.model.workload import Origin


class Candidate(Struct, frozen=True):
    item: Object
    origin: Origin
