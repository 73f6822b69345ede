"""What every runtime must do, so that what is shown on the in-memory one holds for the real ones."""

import pytest

from auditor.jobs import flow
from auditor.jobs.recording import Caller
from auditor.jobs.run import run
from auditor.jobs.verify import verify
from auditor.model.resources import Resources
from auditor.options.run import run_options
from auditor.sources import load

LIMITS = Resources(nano_cpus=250_000_000, memory_bytes=64 << 20)


def verdicts(runtime, instances):
    replicas = [flow.replica_of(each, runtime.hosts[each.engine]) for each in flow.look(runtime, instances)]
    return {each.container_id: [(c.verdict, c.lost_at) for c in each.checks[:2]] for each in replicas}


def test_what_runs_is_listed_with_its_labels_and_its_host(site, runtime):
    container_id = site.start("web", LIMITS, {"tier": "front"})

    (instance,) = runtime.instances(())

    assert (instance.id, instance.phase, instance.labels["tier"]) == (container_id, "live", "front")
    assert instance.placement.node == runtime.hosts[instance.engine].name


def test_what_has_stopped_is_listed_only_for_a_declaration(site, runtime, examples):
    site.stop(site.start("web", LIMITS))

    (instance,) = runtime.inspect(runtime.instances(load([str(examples / "atlas.yaml")]).workloads))

    assert instance.phase != "live"
    assert (instance.observation.state, instance.cgroup) == ("not-running", None)


def test_instances_come_back_in_order_with_hops_that_their_host_names(site, runtime):
    started = [site.start(f"web{number}", LIMITS) for number in range(3)]
    listed = sorted(runtime.instances(()), key=lambda each: started.index(each.id), reverse=True)

    seen = flow.look(runtime, listed)

    assert [each.id for each in seen] == started[::-1]
    for each in seen:
        host, hops = runtime.hosts[each.engine], each.observation.hops
        assert list(hops) == [hop.name for hop in host.hops if hop.name in hops]
        assert hops[host.last_runtime_hop(hops)].memory_bytes == LIMITS.memory_bytes
        assert host.hops[-1].role == "kernel"


def test_the_kernel_decides(site, runtime):
    held, lifted, bare = (
        site.start("held", LIMITS),
        site.start("lifted", LIMITS),
        site.start("bare", Resources()),
    )
    site.lift_memory_limit(lifted)

    assert verdicts(runtime, runtime.instances(())) == {
        held: [("enforced", None)] * 2,
        lifted: [("enforced", None), ("missing", "kernel")],
        bare: [("unlimited", None)] * 2,
    }


def test_one_that_goes_after_it_was_listed_is_no_pass(site, runtime, owner):
    container_id = site.start("web", LIMITS)
    listed = runtime.instances(())
    owner.remove("container", container_id)

    assert verdicts(runtime, listed) == {container_id: [("unchecked", None)] * 2}


@pytest.mark.parametrize(
    "site",
    [
        "world",
        *(pytest.param(name, marks=pytest.mark.system) for name in ("engine", "podman", "control_plane")),
    ],
    indirect=True,
)
def test_an_owner_finds_by_label_and_removes_by_id(site, owner):
    kind = "pod" if "pod" in owner.kinds else "container"
    ours, theirs = (site.start(name, LIMITS, {"whose": name}) for name in ("ours", "theirs"))

    assert [found.id for found in owner.labelled(kind, "whose=ours")] == [ours]
    assert len(owner.labelled(kind, "whose")) == 2
    for _ in range(2):
        owner.remove(kind, ours)
    assert (owner.is_absent(kind, ours), owner.is_absent(kind, theirs)) == (True, False)
    assert owner.identity() == owner.host.owner_identity is not None

    heir = site.start("ours", LIMITS, {"whose": "heir"})
    owner.remove(kind, ours)
    assert (owner.is_absent(kind, ours), owner.is_absent(kind, heir)) == (True, False)


@pytest.mark.parametrize("dry_run", [False, True])
def test_a_run_leaves_only_what_was_there(site, owner, examples, dry_run):
    bystander = site.start("atlas-api", LIMITS)
    options = run_options(
        examples / "atlas.yaml", host=site.hosts, shared_host=True, dry_run=dry_run, evidence=None
    )

    result = run(options._replace(paths=[site.path]), Caller())

    assert result.exit_status == 0
    assert [found.id for found in owner.listed("container")] == [bystander]
    if dry_run:
        assert [each.kind for each in result.would_make] == ["container"] * 3
    else:
        assert [check.verdict for each in result.replicas for check in each.checks[:2]] == ["enforced"] * 6
        assert verify(result, None, None, 60).verified
