import pytest

from harness.proxy import FaultProxy

pytestmark = pytest.mark.system


def codes(ran):
    return {(each["code"], each["path"]) for each in ran.record["findings"] if each["severity"] == "error"}


def test_only_the_workload_that_lost_a_limit_takes_the_control(run, auditor, engine, project, wrap, tmp_path):
    folder = project(web={"mem_limit": "64m"}, db={"pids_limit": 20})
    sound = run(folder)
    wrap("docker-compose", "up", 'sed -i \'s/"mem_limit":/"x-dropped":/\' *.json; exec < $(ls *.json)')

    lossy = run(folder)

    assert (sound.status, sound.rows("direct")) == (0, [])
    assert [each["path"] for each in sound.record["deployers"]] == ["compose"]
    assert [(row["workload"], row["path"]) for row in lossy.record["replicas"]] == [
        ("web", "compose"),
        ("web", "direct"),
        ("db", "compose"),
    ]
    assert (lossy.status, lossy.verdicts("direct")) == (2, {"enforced"})
    assert codes(lossy) == {("limit-missing", "compose")}
    assert engine.container_ids() == set()

    for name, ran in (("lossy", lossy), ("sound", sound)):
        (tmp_path / f"{name}.json").write_text(ran.text)
    mended = auditor("diff", "lossy.json", "sound.json", "--format=json")
    assert {change["path"] for change in mended.json["changes"]} == {"compose"}


def test_a_loss_that_the_control_shares_is_the_hosts(run, engine, project):
    def rewrite(call):
        if call.path.endswith("/start"):
            engine.client.api.send("POST", call.path.replace("/start", "/update"), body={"PidsLimit": 99})

    with FaultProxy(engine.socket, rewrite) as proxy:
        ran = run(project(db={"pids_limit": 20}), "--host", proxy.url)

    assert codes(ran) == {("host-cannot-enforce", "compose"), ("host-cannot-enforce", "direct")}


def test_a_dry_run_says_that_the_control_may_not_be_needed(run, engine, project):
    planned = run(project(web={"mem_limit": "64m"}), "--dry-run").record["would_make"]

    assert [(each["path"], each["description"]) for each in planned] == [
        ("compose", "a stand-in for web"),
        ("direct", "a stand-in for web, only if it loses a limit"),
    ]
