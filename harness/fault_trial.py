"""One run behind the fault proxy, among objects that are not its own, and what must hold afterwards."""

import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from auditor.lab import cgroups
from auditor.model.record import Record
from auditor.model.result import InputError
from auditor.record import read_record
from auditor.runtimes.docker.swarm.api import become_manager
from auditor.runtimes.kubernetes.private_cluster.node import IMAGE
from harness.clusters import DisposableCluster, disposable_cluster
from harness.engines import DisposableEngine, disposable_engine, import_busybox
from harness.fault_sites import THEIR_IMAGE, ClusterSite, EngineSite, Site, makes_something
from harness.proxy import Call, Fault, Rule
from harness.tools import ROOT, TOOLS

CALL_TIMEOUT = 4.0
_RUN_PATIENCE = 120.0
_EXAMPLES = ROOT / "examples"

PATHS: dict[str, tuple[str | Path, ...]] = {
    "envelope": (_EXAMPLES / "atlas.yaml",),
    "compose": (_EXAMPLES / "shop",),
    "swarm": (_EXAMPLES / "shop", "--path=swarm"),
    "command": (
        _EXAMPLES / "atlas.yaml",
        "--path=command",
        "--deployer",
        _EXAMPLES / "deployers/script.yaml",
    ),
    "kubernetes": (_EXAMPLES / "kubernetes/web.yaml", "--path=kubernetes"),
}


class Outcome(NamedTuple):
    path: str
    scenario: str
    status: int
    violations: list[str]
    # From a SIGKILL to the last object gone.
    reaped_in: float | None


class Usual(NamedTuple):
    """A run with no fault."""

    calls: list[Call]
    seconds: float


class Rig:
    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self._engines: dict[bool, DisposableEngine] = {}
        self._cluster: DisposableCluster | None = None
        self._usual: dict[str, Usual] = {}

    @contextmanager
    def trial(self, seed: int, path: str, scenario: str) -> Iterator["Trial"]:
        if path not in self._usual:
            with self._trial(0, path, "none", Usual([], 0)) as rehearsal:
                started = time.monotonic()
                rehearsal.start()
                if rehearsal.process.wait(_RUN_PATIENCE) not in (0, 2):
                    raise RuntimeError(f"The {path} path fails with no fault: {rehearsal.log.read_text()}")
                self._usual[path] = Usual(rehearsal.proxy.calls, time.monotonic() - started)
        with self._trial(seed, path, scenario, self._usual[path]) as trial:
            yield trial

    @contextmanager
    def _trial(self, seed: int, path: str, scenario: str, usual: Usual) -> Iterator["Trial"]:
        site = self._site(path)
        with tempfile.TemporaryDirectory(prefix="trial-") as folder, site.proxy:
            trial = Trial(site, Path(folder), seed, path, scenario, usual)
            try:
                yield trial
            finally:
                trial.end()

    def _site(self, path: str) -> Site:
        if path == "kubernetes":
            self._cluster = self._cluster or self._stack.enter_context(disposable_cluster(controllers=()))
            return ClusterSite(self._cluster, IMAGE)
        swarm = path == "swarm"
        if swarm not in self._engines:
            # With no cached busybox, each run also has an image of its own to remove.
            self._engines[swarm] = self._stack.enter_context(disposable_engine(network=swarm, busybox=False))
            import_busybox(self._engines[swarm].client, THEIR_IMAGE)
            if swarm:
                become_manager(self._engines[swarm].client)
        return EngineSite(self._engines[swarm])


@contextmanager
def rig() -> Iterator[Rig]:
    with ExitStack() as stack:
        yield Rig(stack)


class Trial:
    process: subprocess.Popen[bytes]

    def __init__(
        self,
        site: Site,
        folder: Path,
        seed: int,
        path: str,
        scenario: str,
        usual: Usual,
    ) -> None:
        self.site, self.proxy, self.folder = site, site.proxy, folder
        self.path, self.scenario, self.usual = path, scenario, usual
        self.random = random.Random(seed)
        self.log = folder / "log"
        self.struck = threading.Event()
        self._struck_at = 0.0
        self._lock = threading.Lock()
        self._violations: list[str] = []
        self._reaped_in: float | None = None
        self._decoy_made = False
        (folder / "tmp").mkdir()
        self._environment = os.environ | {
            "DOCKER_HOST": f"unix://{folder}/no-engine.sock",
            "DOCKER_CONFIG": str(folder / "docker"),
            "XDG_STATE_HOME": str(folder / "state"),
            "TMPDIR": str(folder / "tmp"),
            "PATH": f"{TOOLS / 'bin'}{os.pathsep}{os.environ['PATH']}",
            **site.environment(folder),
        }

    def start(
        self,
        *,
        at_strike: Fault | None = None,
        after_strike: Rule | None = None,
        only: Callable[[Call], bool] = lambda call: True,
        private: bool = False,
    ) -> None:
        """The strike is one of the calls that `only` accepts."""

        def is_candidate(call: Call, earlier: list[Call]) -> bool:
            # How often a pod is polled depends on the load, and a strike must not fall beyond the last call.
            polls = self.path == "kubernetes" and call.method == "GET" and call in earlier
            return only(call) and not polls

        candidates = sum(is_candidate(call, self.usual.calls[:n]) for n, call in enumerate(self.usual.calls))
        countdown = self.random.randrange(candidates) if candidates else -1

        def rule(call: Call) -> Fault | None:
            nonlocal countdown
            with self._lock:
                if makes_something(call) and "/images/" not in call.path and not self._decoy_made:
                    self._make_decoy()
                counts = is_candidate(call, self.proxy.calls[:-1])
                if not self.struck.is_set() and counts and (countdown := countdown - 1) == -1:
                    self._struck_at = time.monotonic()
                    self.struck.set()
                    if at_strike:
                        return at_strike
                return after_strike(call) if after_strike and self.struck.is_set() else None

        self.proxy.rule = rule
        options = (self.site.private_option,) if private else self.site.options
        self.process = self._auditor("run", *PATHS[self.path], *options, f"--timeout={CALL_TIMEOUT}")

    def wait_for_strike(self, jitter: float = 0.03) -> None:
        while (
            not self.struck.wait(0.005) and psutil.Process(self.process.pid).status() != psutil.STATUS_ZOMBIE
        ):
            pass
        time.sleep(self.random.uniform(0, jitter))

    def seconds_since_strike(self) -> float:
        return time.monotonic() - self._struck_at

    def restart_engine(self) -> None:
        with self._lock:
            self.site.restart()

    @staticmethod
    def kill_quietly(process: psutil.Process) -> None:
        with suppress(psutil.NoSuchProcess):
            process.kill()

    def expect_reaped(self) -> None:
        """With no further command. Objects may still appear after the kill, so the last sighting counts."""
        killed = last_seen = time.monotonic()
        self.process.wait()
        while time.monotonic() < killed + _RUN_PATIENCE:
            reaper_busy = bool(self._journals())
            if self._leftovers():
                last_seen = time.monotonic()
            if not reaper_busy:
                break
            time.sleep(0.05)
        self._reaped_in = last_seen - killed

    def expect_own_cleanup(self, *, interrupted: bool = False) -> None:
        status = self.process.wait(_RUN_PATIENCE)
        self.proxy.drain()
        record, left = self._record(), self._leftovers()
        if record is None:
            self._violations.append("no record")
        elif status != record.exit_status or (interrupted and record.status != "interrupted"):
            self._violations.append(f"the record says {record.status}, {record.exit_status}")
        elif status == 4:
            named = {
                text for each in record.cleanup.objects if not each.absent for text in (each.id, each.name)
            }
            unanswered = any(each.absent is None for each in record.cleanup.objects)
            if not unanswered and (unnamed := [each for each in left if each not in named]):
                self._violations.append(f"left and not named: {unnamed}")
            self.clean_up_by_hand()

    def clean_up_by_hand(self) -> None:
        self.proxy.drain()
        self.proxy.rule = None
        # Its status is 4 where it reports the decoy, so the checks afterwards are what counts.
        self._auditor("cleanup").wait(_RUN_PATIENCE)

    def outcome(self) -> Outcome:
        self.proxy.drain()
        self.proxy.rule = None
        record = self._record()
        violations = [*self._violations, *self._foreign_harm()]
        violations += [f"leaked {each}" for each in (*self._leftovers(), *self._journals())]
        if "Traceback" in (log := self.log.read_text()) or ": internal: " in log:
            violations.append(f"crashed: {log[-300:]}")
        if record:
            if not record.cleanup.verified or record.finished_at is None:
                violations.append("the record was not completed")
            elif self._auditor("verify", *self._records()).wait(_RUN_PATIENCE) != 0:
                violations.append(f"verify fails: {self.log.read_text()[-300:]}")
            direct = {
                check.verdict
                for each in record.replicas
                if each.path in ("direct", "kubernetes")
                for check in each.checks
            }
            if direct & {"missing", "different"}:
                violations.append("a fault was reported as a lost limit")
            if any(finding.code == "replica-not-running" for finding in record.findings):
                violations.append("a fault was blamed on the workload")
        elif any(map(makes_something, self.proxy.calls)):
            violations.append("something was made, and there is no record")
        return Outcome(self.path, self.scenario, self.process.returncode, violations, self._reaped_in)

    def end(self) -> None:
        self.process.kill()
        self.process.wait()
        self.site.clear()

    def _auditor(self, *arguments: str | Path) -> subprocess.Popen[bytes]:
        with self.log.open("ab") as log:
            # Under nohup a run would rightly ignore SIGHUP.
            command = ["env", "--default-signal=HUP", sys.executable, "-m", "auditor", *arguments]
            return subprocess.Popen(
                command,
                cwd=self.folder,
                env=self._environment,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _make_decoy(self) -> None:
        self._decoy_made = True
        for journal in self._journals():
            self.site.add_decoy(journal.stem)

    def _foreign_harm(self) -> Iterator[str]:
        yield from self.site.harm()
        record = self._record()
        replicas = record.replicas if record else ()
        if any({each.container_id, f"/pods/{each.pod}"} & {*self.site.foreign} for each in replicas):
            yield "a foreign container was counted as a replica"
        for call in self.proxy.calls:
            if call.method != "GET" and any(each in call.path for each in ("prune", *self.site.foreign)):
                yield f"a foreign object was touched: {call}"

    def _leftovers(self) -> list[str]:
        left = self.site.leftovers()
        left += [
            str(path) for path in (*self.folder.glob("tmp/auditor-*"), *self.folder.glob("evidence/runs/.*"))
        ]
        return left + [
            str(tree) for path in self._records() for tree in cgroups.trees(f"auditor-{path.stem}")
        ]

    def _journals(self) -> list[Path]:
        return list(self.folder.glob("state/auditor/journals/*"))

    def _records(self) -> list[Path]:
        return list(self.folder.glob("evidence/runs/[!.]*.json"))

    def _record(self) -> Record | None:
        for path in self._records():
            try:
                return read_record(str(path))
            except InputError as error:
                self._violations.append(f"unreadable record: {error}")
        return None
