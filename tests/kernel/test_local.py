"""The local reader, on trees laid out as hosts have them."""

import shutil

import pytest

from auditor.kernel.layout import UnreadError
from auditor.kernel.local import LocalKernel
from auditor.kernel.reader import Dump
from auditor.model.observation import Stray

ID, OUTER = "a1" * 32, "b2" * 32


@pytest.fixture
def host(tmp_path):
    def lay_out(membership, cgroups, mounts=("/ unified cgroup2 rw",)):
        mountinfo = ""
        files = {
            "proc/7/cgroup": membership,
            "proc/7/stat": "7 (a) S 1 7 7 0 -1 0 0",
            "proc/meminfo": "SwapTotal: 4 kB\n",
        }
        for mount in mounts:
            root, tree, kind, options = mount.split()
            mountinfo += f"1 0 0:1 {root} {tmp_path / tree} rw - {kind} {kind} {options}\n"
        for name, text in (files | cgroups | {"proc/self/mountinfo": mountinfo}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        for folder in [path for path in tmp_path.rglob("*") if path.is_dir()]:
            (folder / "cgroup.procs").touch()
        return LocalKernel(str(tmp_path / "proc"))

    return lay_out


@pytest.mark.parametrize(
    ("own", "below"),
    [
        (f"/system.slice/docker-{ID}.scope", ""),
        (f"/system.slice/docker-{ID}.scope", "/init.scope"),
        (f"/machine.slice/libpod-{ID}.scope/container", ""),
        (f"/docker/{OUTER}/docker/{ID}", ""),
        (f"/docker/{ID}", f"/docker/{OUTER}"),
    ],
)
def test_the_containers_own_cgroup_is_found_wherever_its_process_sits(host, own, below):
    files = {f"unified{own}{below}/memory.max": "max\n", f"unified{own}/memory.max": "4096\n"}
    reading = host(f"0::{own}{below}\n", files).read(ID, 7, ())
    assert (reading.cgroup, reading.files, reading.host_swap_bytes) == (own, {"memory.max": "4096\n"}, 4096)


@pytest.mark.parametrize(
    ("membership", "pid"),
    [
        (f"0::/docker/{ID}\n", 8),
        (f"0::/docker/{OUTER}\n", 7),
        (f"0::/../docker/{ID}\n", 7),
        (f"0::/machine.slice/libpod-conmon-{ID}.scope\n", 7),
    ],
    ids=["no such process", "another container", "another cgroup namespace", "its monitor"],
)
def test_a_process_that_is_not_proved_to_be_the_container_is_not_read(host, membership, pid):
    folders = (f"docker/{ID}", f"docker/{OUTER}", f"machine.slice/libpod-conmon-{ID}.scope")
    kernel = host(membership, {f"unified/{folder}/memory.max": "4096\n" for folder in folders})
    with pytest.raises(UnreadError):
        kernel.read(ID, pid, ())


def test_a_cgroup_that_has_gone_is_unread_and_not_unlimited(host, tmp_path):
    kernel = host(f"0::/docker/{ID}\n", {f"unified/docker/{ID}/cpu.stat": ""})
    (tmp_path / f"unified/docker/{ID}/cgroup.procs").unlink()
    with pytest.raises(UnreadError):
        kernel.read(ID, 7, ())
    shutil.rmtree(tmp_path / "unified/docker")
    with pytest.raises(UnreadError):
        kernel.read(ID, 7, ())


def test_v1_trees_mounted_from_inside_a_container(host):
    kernel = host(
        f"3:cpu,cpuacct:/outer/{ID}\n2:pids:/outer/escaped\n0::/\n",
        {
            f"cpu/{ID}/cpu.cfs_quota_us": "25000\n",
            "cpu/cpu.cfs_quota_us": "50000\n",
            f"pids/{ID}/pids.max": "20\n",
            "pids/escaped/pids.max": "99\n",
        },
        ("/outer cpu cgroup rw,cpu,cpuacct", "/outer pids cgroup rw,pids", "/ unified cgroup2 rw"),
    )
    reading = kernel.read(ID, 7, ())
    # The process has left the cgroup that has its pids limit.
    assert reading.files == {"cpu.cfs_quota_us": "25000\n"}
    assert reading.strays == (Stray(7, 1, "/outer/escaped", ("pids",)),)
    assert reading.ancestors == {
        "/outer": {"cpu.cfs_quota_us": "50000\n"},
        "/outer/escaped": {"pids.max": "99\n"},
    }


DUMP = f"""KernelPageSize: 64 kB
/processes/7
cgroup=0::/../{ID}
stat=7 (a) S 1 7 7 0 -1 0 0
/cgroup/unified/docker/reader
reader=here
/cgroup/unified/docker/{ID}
memory.max=65536
/cgroup/unified/docker
pids.max=9
/cgroup/unified
end of cgroups
"""


def test_a_dump_gives_files_ancestors_and_page_size():
    reading = Dump(DUMP.replace("\n", "\r\n")).read(ID, 7, ())
    assert (reading.files, reading.page_size) == ({"memory.max": "65536\n"}, 65_536)
    assert reading.ancestors == {"/docker": {"pids.max": "9\n"}}


@pytest.mark.parametrize(
    "output",
    [
        "",
        DUMP.removesuffix("end of cgroups\n"),
        DUMP.replace(f"docker/{ID}", f"docker/{OUTER}"),
        DUMP.replace("/cgroup/unified/docker\npids.max=9\n", ""),
        DUMP.replace("/processes/7", "/processes/8"),
    ],
    ids=["empty", "cut short", "not there", "ancestor unread", "no such process"],
)
def test_a_dump_that_leaves_doubt_is_unread(output):
    with pytest.raises(UnreadError):
        Dump(output).read(ID, 7, ())


def process(pid, parent, cgroup, name="app", flags=0, namespaces=2, inner=9):
    return {
        f"proc/{pid}/stat": f"{pid} ({name}) S {parent} 1 1 0 -1 {flags} 0",
        f"proc/{pid}/cgroup": f"0::{cgroup}\n",
        f"proc/{pid}/status": "NSpid:" + f"\t{inner}" * namespaces,
    }


@pytest.mark.parametrize(
    ("other", "is_stray"),
    [
        (process(9, 7, "/away"), True),
        (process(9, 7, "/away", name="a) S 1 1 1 0 -1 4 (b"), True),
        (process(9, 5, "/away"), True),
        (process(9, 7, f"/docker/{ID}/nested"), False),
        (process(9, 7, "/", flags=4), False),
        (process(9, 5, "/away", namespaces=1), False),
        (process(9, 5, "/away", flags=0x40), False),
        (process(9, 1, "/away"), False),
    ],
    ids=["child", "odd name", "exec", "nested", "ending", "runc", "exec under way", "not ours"],
)
def test_which_processes_count_as_outside(host, other, is_stray):
    files = process(5, 1, "/system", "containerd-shim") | process(7, 5, f"/docker/{ID}") | other
    kernel = host("", files | {f"unified/docker/{ID}/memory.max": "4096\n"})

    assert kernel.read(ID, 7, ()).strays == ((Stray(9, 1, "/away"),) if is_stray else ())


@pytest.mark.parametrize(
    ("others", "strays"),
    [
        (process(9, 7, f"/docker/{OUTER}"), ()),
        (process(9, 5, f"/docker/{OUTER}", inner=1), ()),
        (process(9, 7, f"/docker/{OUTER}") | process(8, 1, f"/docker/{OUTER}", inner=1), (9,)),
        (process(7, 5, f"/docker/{ID}", namespaces=1) | process(9, 5, "/away", namespaces=1), (9,)),
        (process(7, 5, f"/docker/{ID}", namespaces=1) | process(9, 5, "/system", namespaces=1), ()),
    ],
    ids=["a sidecar's orphan", "its pod's other container", "moved to a neighbour", "host's PIDs", "runc"],
)
def test_processes_are_told_apart_where_a_namespace_or_a_shim_is_shared(host, others, strays):
    files = process(5, 1, "/system", "containerd-shim") | process(7, 5, f"/docker/{ID}") | others
    kernel = host("", files | {f"unified/docker/{ID}/memory.max": "4096\n"})

    assert tuple(each.pid for each in kernel.read(ID, 7, ()).strays) == strays
