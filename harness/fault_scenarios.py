"""What can go wrong in a run. Each scenario strikes at an engine call that the seed picks."""

import os
import signal
import time
from collections.abc import Callable

import psutil

from harness.fault_trial import CALL_TIMEOUT, Trial
from harness.proxy import Call, Fault

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def kill(trial: Trial) -> None:
    trial.start()
    trial.wait_for_strike()
    os.kill(trial.process.pid, signal.SIGKILL)
    trial.expect_reaped()


def kill_group(trial: Trial) -> None:
    """The call that it strikes at reaches the engine only after the run is dead."""
    trial.start(at_strike=Fault("delay", trial.random.uniform(0.1, 0.8)))
    trial.wait_for_strike()
    os.killpg(trial.process.pid, signal.SIGKILL)
    trial.expect_reaped()


def kill_private(trial: Trial) -> None:
    trial.start(private=True)
    start_up = 6 if trial.path == "kubernetes" else 0.5
    time.sleep(trial.random.uniform(0.2, 1.0) * trial.usual.seconds + trial.random.uniform(0, start_up))
    os.killpg(trial.process.pid, signal.SIGKILL)
    trial.expect_reaped()


def interrupt(trial: Trial) -> None:
    trial.start(at_strike=Fault("delay", 0.2))
    trial.wait_for_strike(jitter=0)
    for _ in range(trial.random.randint(1, 3)):
        os.killpg(trial.process.pid, trial.random.choice(_STOP_SIGNALS))
        time.sleep(trial.random.uniform(0, 0.2))
    trial.expect_own_cleanup(interrupted=trial.struck.is_set())


def reboot(trial: Trial) -> None:
    """The reaper dies with the run, so `auditor cleanup` has to finish the job."""
    trial.start()
    trial.wait_for_strike()
    run = psutil.Process(trial.process.pid)
    run.suspend()
    for process in (*run.children(recursive=True), run):
        trial.kill_quietly(process)
    trial.process.wait()
    trial.clean_up_by_hand()


def lost_reply(trial: Trial) -> None:
    """The engine acts on a create, and the run never hears of it."""
    trial.start(at_strike=Fault(trial.random.choice(("lose-reply", "fail-after"))), only=_is_create)
    trial.expect_own_cleanup()


def flaky(trial: Trial) -> None:
    """For a while, any call may be dropped, failed or held up."""

    def fault(call: Call) -> Fault | None:
        if trial.seconds_since_strike() > 1.5 or trial.random.random() < 0.5:
            return None
        seconds = trial.random.uniform(0, 0.3)
        return Fault(trial.random.choice(("drop", "fail", "lose-reply", "fail-after", "delay")), seconds)

    trial.start(after_strike=fault)
    trial.expect_own_cleanup()


def hang(trial: Trial) -> None:
    """The engine stalls for longer than a call's deadline, and then acts on all that it was sent."""
    stall = CALL_TIMEOUT + trial.random.uniform(0.5, 3)
    trial.start(after_strike=lambda call: Fault("delay", max(0, stall - trial.seconds_since_strike())))
    trial.expect_own_cleanup()


def failed_removal(trial: Trial) -> None:
    """Removals fail for a while, or for longer than the run will wait."""
    until = trial.random.choice((1, 3, float("inf")))

    def fault(call: Call) -> Fault | None:
        return Fault("fail") if call.method == "DELETE" and trial.seconds_since_strike() < until else None

    trial.start(after_strike=fault, only=lambda call: call.method == "DELETE")
    trial.expect_own_cleanup()


def restart(trial: Trial) -> None:
    trial.start()
    trial.wait_for_strike()
    trial.restart_engine()
    trial.expect_own_cleanup()


def _is_create(call: Call) -> bool:
    return call.method == "POST" and (
        "/create" in call.path or call.path.endswith(("/pods", "/priorityclasses"))
    )


SCENARIOS: dict[str, Callable[[Trial], None]] = {
    scenario.__name__.replace("_", "-"): scenario
    for scenario in (
        kill,
        kill_group,
        kill_private,
        interrupt,
        reboot,
        lost_reply,
        flaky,
        hang,
        failed_removal,
        restart,
    )
}
