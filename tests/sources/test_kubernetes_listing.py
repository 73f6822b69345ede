import json

import pytest
import yaml

from auditor.sources.files import SourceFile
from auditor.sources.kubernetes import listing
from harness.bench import quota_inputs


@pytest.fixture
def state(tmp_path):
    quota_inputs.write(tmp_path, 45)
    data = json.loads((tmp_path / "state.json").read_text())
    pod = data["items"][1]
    pod["metadata"]["annotations"] = {"note": "spec:\n  overhead:\n\n- cpu: 1\n"}
    pod["spec"]["nodeSelector"] = {"env": "a long value " * 20}
    pod["spec"]["affinity"] = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{}]}}
    return data


def objects(text):
    return listing.listed_objects(SourceFile("state", text.encode()))


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_yaml_gives_what_json_gives(state, newline, monkeypatch):
    monkeypatch.delattr(listing, "_checked")
    from_yaml = objects(yaml.dump(state, Dumper=yaml.CSafeDumper).replace("\n", newline))
    assert len(from_yaml) == 46
    assert from_yaml == objects(json.dumps(state))


def test_comments_and_quotes_change_nothing(state):
    text = yaml.dump(state, Dumper=yaml.CSafeDumper)
    edited = text.replace("      resources:\n", "    # note\n      'resources':\n")
    assert objects(edited) == objects(text) is not None


@pytest.mark.parametrize("overhead", ["<<: {overhead: {cpu: 1}}", "x: &a {cpu: 1}\n    overhead: *a"])
def test_a_merge_or_an_alias_is_applied(state, overhead):
    text = yaml.dump(json.loads(json.dumps(state)), Dumper=yaml.CSafeDumper)
    pod = objects(text.replace("dnsPolicy: ClusterFirst", overhead, 1))[1]
    assert pod.spec.overhead["cpu"].milli == 1000


@pytest.mark.parametrize("flaw", ["dnsPolicy: [", "nodeName: twice", "dnsPolicy: " + "[" * 200 + "]" * 200])
def test_a_flawed_list_is_left_to_be_read_whole(state, flaw):
    text = yaml.dump(state, Dumper=yaml.CSafeDumper)
    assert objects(text.replace("dnsPolicy: ClusterFirst", flaw, 1)) is None
