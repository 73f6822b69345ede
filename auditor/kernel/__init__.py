"""Cgroup files: find, read and parse them, and put their limits under load. Knows no runtime."""
