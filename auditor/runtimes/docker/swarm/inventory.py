"""Read Swarm's nodes, tasks and services from a file given to `--nodes`."""

from auditor.model.placement import Node, Occupant
from auditor.runtimes.docker.swarm import objects
from auditor.sources.documents import Item
from auditor.sources.nodes.inventory import Inventory, Task


def read(item: Item, inventory: Inventory) -> bool:
    """False if the item is not Swarm's."""
    if item.has("Description"):
        inventory.add_node(_node(item.decode(objects.Node)), item)
        inventory.is_swarm = True
    elif item.has("ServiceID"):
        task = item.decode(objects.Task)
        if task.node_id and not task.ended:
            inventory.tasks[task.id] = Task(item.file, task.node_id, task.service_id, _occupant(task))
    elif item.has("Endpoint"):
        service = item.decode(objects.Service)
        stack = (service.spec.labels or {}).get(objects.STACK_LABEL, "")
        inventory.services[service.id] = Occupant(service.spec.name.removeprefix(f"{stack}_"))
        inventory.taken_ports[None].update(service.endpoint.published("ingress"))
    elif item.has("Hostname", "Availability"):
        raise item.error("type", "`docker node ls` gives no CPU or memory. Use `docker node inspect`.")
    else:
        return False
    return True


def _node(node: objects.Node) -> Node:
    description = node.description
    built_in = {
        "node.hostname": description.hostname,
        "node.role": node.spec.role,
        "node.platform.os": description.platform.os,
        "node.platform.arch": description.platform.architecture,
        **{f"engine.labels.{key}": value for key, value in (description.engine.labels or {}).items()},
    }
    held_back = node.status.state == "ready" and node.spec.availability != "active"
    return Node(
        name=node.name,
        id=node.id,
        nano_cpus=description.resources.nano_cpus,
        memory_bytes=description.resources.memory_bytes,
        status=node.spec.availability if held_back else node.status.state,
        labels=(node.spec.labels or {}) | built_in,
    )


def _occupant(task: objects.Task) -> Occupant:
    return Occupant(
        None, task.spec.requests(), task.spec.resources().limits, task.status.port_status.published("host")
    )
