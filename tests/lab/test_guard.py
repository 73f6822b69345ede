from concurrent.futures import ThreadPoolExecutor

import pytest

from auditor.runtimes.docker import images
from harness.engines import IMAGE, disposable_engine
from harness.proxy import FaultProxy

pytestmark = pytest.mark.system


def only_read(proxy):
    return {call.method for call in proxy.calls} == {"GET"}


@pytest.mark.parametrize(
    ("arguments", "flag"),
    [
        (("--image", "absent:1"), "--pull"),
        (("--publish",), "--private-engine"),
        (("--max-containers", "5"), "--max-containers 6"),
    ],
)
def test_a_refusal_names_its_flag_and_changes_nothing(auditor, engine, examples, arguments, flag):
    with FaultProxy(engine.socket) as proxy:
        result = auditor("run", examples / "atlas.yaml", "--host", proxy.url, *arguments)

    assert result.status == 3
    assert flag in result.stderr
    assert only_read(proxy)


def test_the_default_cap_is_200_containers(auditor, engine):
    result = auditor("run", "-", stdin="name: web\nimage: x\nreplicas: 101\n")

    assert result.status == 3
    assert "--max-containers 202" in result.stderr


def test_somebody_elses_container_needs_consent_and_survives(auditor, engine, examples):
    theirs = engine.run("theirs")
    refused = auditor("run", examples / "atlas.yaml", "--path=direct")

    assert refused.status == 3
    assert "--shared-host" in refused.stderr
    assert auditor("run", examples / "atlas.yaml", "--path=direct", "--shared-host").status == 0
    assert engine.container_ids() == {theirs}


def test_a_remote_engine_needs_consent(auditor, engine, examples):
    with FaultProxy(engine.socket, tcp=True) as proxy:
        refused = auditor("run", examples / "atlas.yaml", "--host", proxy.url)
        assert only_read(proxy)
        allowed = auditor(
            "run", examples / "atlas.yaml", "--host", proxy.url, "--shared-host", "--path=direct"
        )

    assert (refused.status, allowed.status) == (3, 0)
    assert "is remote" in refused.stderr
    assert engine.container_ids() == set()


def test_runs_at_once_do_not_disturb_each_other_even_with_an_image_to_import(auditor, examples):
    with disposable_engine(busybox=False) as engine, ThreadPoolExecutor() as pool:
        arguments = ("run", examples / "atlas.yaml", "--path=direct", "--host", engine.url)
        results = list(pool.map(lambda _: auditor(*arguments), range(3)))

        assert [result.status for result in results] == [0, 0, 0]
        assert engine.container_ids() == set()
        assert engine.client.api.get("/images/json", list, {"all": 1}) == []


def test_a_dry_run_lists_what_it_would_make(auditor, engine, examples, tmp_path):
    with FaultProxy(engine.socket) as proxy:
        result = auditor("run", examples / "atlas.yaml", "--dry-run", "--host", proxy.url, "--format=json")

    assert [each["path"] for each in result.json["would_make"]] == ["envelope"] * 3 + ["direct"] * 3
    assert only_read(proxy)
    assert list(tmp_path.iterdir()) == []
    assert (
        "a private dockerd" in auditor("run", examples / "atlas.yaml", "--dry-run", "--private-engine").stdout
    )


def test_an_images_anonymous_volumes_go_with_its_containers(auditor, engine, examples):
    source = engine.run("source")
    query = {"container": source, "repo": "with-volume", "changes": "VOLUME /data"}
    engine.client.api.send("POST", "/commit", query, body={})
    engine.remove_containers()
    others = engine.volume_names()
    result = auditor("run", examples / "atlas.yaml", "--path=direct", "--image=with-volume", "--format=json")

    volumes = [each for each in result.json["cleanup"]["objects"] if each["kind"] == "volume"]
    assert [each["absent"] for each in volumes] == [True] * 3
    assert engine.volume_names() == others
    assert images.find(engine.client, "with-volume") is not None
    assert images.find(engine.client, IMAGE) is not None
