# Half a fix: the envelope carries the limits, and the agent still ignores them.
name: orch with resources in the envelope
envelope: [task, healthcheck, ports, security_context, env, image_pull_auth, resources]
agent: [name, image, service_id, task_id, node_id, version, env, ports, security, command, volumes]
