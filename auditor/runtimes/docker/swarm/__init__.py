"""Swarm: its API, its tasks in a scan and in a run, and the agent that reaches every node."""
