"""A Debian guest under QEMU: a real cgroup v2 host, on a machine that has no KVM and may have cgroup v1."""
