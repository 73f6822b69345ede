"""Replies that other releases of the engine, or a proxy before it, may give."""

import pytest

from auditor.lab.errors import EngineError
from auditor.model.host import Endpoint
from auditor.runtimes.docker import images
from auditor.runtimes.docker.client import Engine
from harness.proxy import Fault, FaultProxy

pytestmark = pytest.mark.system


def test_a_failure_inside_a_progress_stream_needs_only_its_detail(engine, monkeypatch):
    send = engine.client.api.send
    monkeypatch.setattr(
        engine.client.api, "send", lambda *call: send(*call).replace(b'"error":', b'"unsent":')
    )

    with pytest.raises(EngineError, match="unexpected EOF"):
        images.import_archive(engine.client, b"not an archive", "broken:1", "purpose=test")


def test_a_proxy_may_forbid_the_calls_on_networks(engine):
    def forbid(call):
        return Fault("fail", status=403) if call.path.startswith("/networks") else None

    with FaultProxy(engine.socket, forbid) as proxy, Engine(Endpoint(proxy.url)) as client:
        assert client.host.version == engine.client.host.version
