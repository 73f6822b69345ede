# The whole fix: the envelope carries the limits, and the agent puts them in the container spec.
name: orch with resources in the envelope and the agent
envelope: [task, healthcheck, ports, security_context, env, image_pull_auth, resources]
agent: [name, image, service_id, task_id, node_id, version, env, ports, security, command, volumes, resources]
