import pytest

from harness.clusters import disposable_cluster


@pytest.fixture(scope="session")
def shared_cluster():
    with disposable_cluster([{}, {"cpuCFSQuota": False, "cgroupRoot": "/"}]) as started:
        yield started


@pytest.fixture
def cluster(shared_cluster, monkeypatch, clean_environment):
    """A real cluster that kubectl would use. Its second node, n2, sets no CPU quota."""
    for name, value in shared_cluster.environment.items():
        monkeypatch.setenv(name, value)
    return shared_cluster
