# The fields of orch v0.3.0's AgentTask, and those that its agent sets in a ContainerSpec.
name: orch v0.3.0
envelope: [task, healthcheck, ports, security_context, env, image_pull_auth]
agent: [name, image, service_id, task_id, node_id, version, env, ports, security, command, volumes]
