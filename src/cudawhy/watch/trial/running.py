"""Starts one server for each framework's members, and reads what they tell."""

from __future__ import annotations

import json
import os
import re
import signal
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from cudawhy.model.snapshot import Snapshot
from cudawhy.model.trial import Member, Raised, Step, Trial
from cudawhy.probe import trial
from cudawhy.probe.child import Child, Result
from cudawhy.store.scratch import scratch_folder
from cudawhy.watch.trial.capacity import workers_allowed
from cudawhy.watch.windows import crash_of

DEADLINE_SECONDS = 300.0  # a step's; a cold import over NFS, or compiling PTX, can take minutes
FORKS = sys.platform == "linux"
# Neither the working folder nor cudawhy's may be on sys.path.
_START = (
    "import sys; sys.path[:] = filter(None, sys.path); "
    "p = sys.modules['_cudawhy'] = type(sys)('_cudawhy'); p.__path__ = [sys.argv.pop(1)]; "
    "from _cudawhy.trial.server import main; main(*sys.argv[1:])"
)
# TensorFlow and JAX would take a whole GPU's memory from the programs that are using it.
_MODEST = {"TF_FORCE_GPU_ALLOW_GROWTH": "true", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
_NOT_LOADED = r"cannot open shared object|DLL load failed|Unable to load|Could not find module"


class Job(NamedTuple):
    first: str
    members: tuple[Member, ...]
    workers: int = 1
    uses_gpu: bool = False


def run_trials(
    snapshot: Snapshot,
    members: Sequence[Member],
    has_gpu: bool,
    seconds: float,
    say: Callable[[str], None],
    bytecode: str = "",
) -> list[Trial]:
    """`bytecode` is a folder that keeps what was compiled, for the caller's next run."""
    with scratch_folder() as scratch:
        runner = _Runner(snapshot, scratch, bytecode or f"{scratch}/bytecode", seconds, say)
        trials = runner.run(_jobs(members, has_gpu))
        # torch loads NVIDIA's libraries from its wheels, and others then find them in memory.
        again = tuple(t.member for t in trials if not t.member.first and _lacks_library(t))
        if again and snapshot.distribution("torch"):
            retried = {t.member: t for t in runner.run([Job("torch", again)])}
            trials = [_after_torch(one, retried.get(one.member)) for one in trials]
    return trials


def _jobs(members: Sequence[Member], has_gpu: bool) -> list[Job]:
    """A GPU's kernels get a process that was not forked, and that holds nothing else."""
    on_gpu = [member for member in members if has_gpu and member.has_kernels]
    groups: dict[str, list[Member]] = {}
    for member in members:
        if member not in on_gpu:
            groups.setdefault(member.first, []).append(member)
    workers = max(1, workers_allowed() // max(1, len(groups)))
    shared = [Job(first, tuple(group), workers) for first, group in groups.items()]
    shared.sort(key=lambda job: not job.first)  # the slowest start first
    return [*(Job("", (member,), uses_gpu=True) for member in on_gpu), *shared]


def _lacks_library(one: Trial) -> bool:
    errors = (step.error for step in one.steps if step.error and step.name != "devices")
    return any(re.search(_NOT_LOADED, error + one.output) for error in errors)


def _after_torch(alone: Trial, after: Trial | None) -> Trial:
    if not after or any(step.error and step.name != "devices" for step in after.steps):
        return alone
    return alone._replace(works_after="torch")


class _Runner:
    def __init__(
        self,
        snapshot: Snapshot,
        scratch: str,
        bytecode: str,
        seconds: float,
        say: Callable[[str], None],
    ) -> None:
        self._snapshot, self._scratch, self._seconds, self._say = snapshot, scratch, seconds, say
        self._bytecode, self._started = bytecode, 0

    def run(self, jobs: Sequence[Job]) -> list[Trial]:
        """Several at once, but only one on the GPU, whose memory may be short."""
        waiting, most = list(jobs), workers_allowed()
        running: dict[Job, Child] = {}
        ended: dict[Job, list[Trial]] = {}
        try:
            while waiting or running:
                for job in list(waiting):
                    is_blocked = job.uses_gpu and any(other.uses_gpu for other in running)
                    if len(running) < most and not is_blocked:
                        waiting.remove(job)
                        running[job] = self._start(job)
                time.sleep(0.02)
                for job in [job for job, child in running.items() if not child.is_running()]:
                    ended[job] = _read(job, running.pop(job).result())
                self._report(running)
        finally:
            for child in running.values():
                child.stop()
        return [one for job in jobs for one in ended[job]]

    def _start(self, job: Job) -> Child:
        self._started += 1
        path = Path(self._scratch, f"job-{self._started}.json")
        argv = self._snapshot.python("-Bc", _START, os.path.dirname(trial.__path__[0]), str(path))
        order = {
            "first": job.first,
            "tasks": [member._asdict() for member in job.members],
            "workers": job.workers,
            "seconds": self._seconds,
            "scratch": self._scratch,
            "bytecode": self._bytecode,
            "forks": FORKS,
            "argv": argv,
        }
        path.write_text(json.dumps(order), encoding="utf-8")
        variables = {**_MODEST, **_keras_backend(job, self._snapshot), **os.environ}
        if not job.uses_gpu:
            variables.update(JAX_PLATFORMS="cpu", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
        # The server holds its workers to the deadline, and needs a moment to say so.
        return Child(argv, self._seconds * 1.1 + 1, variables, heartbeat=trial.MARK.encode())

    def _report(self, running: dict[Job, Child]) -> None:
        latest = ([e for e in _events(c.latest_output()) if "doing" in e] for c in running.values())
        names = [events[-1]["doing"]["subject"] for events in latest if events]
        if names:
            self._say(f"Running {', '.join(names)}")


def _keras_backend(job: Job, snapshot: Snapshot) -> dict[str, str]:
    """Keras 3 would ask for TensorFlow, unless a file in the user's home names another."""
    has_default = any("tensorflow" in one.modules for one in snapshot.installed)
    return {"KERAS_BACKEND": job.first} if job.first and not has_default else {}


def _read(job: Job, result: Result) -> list[Trial]:
    events = _events(result.stdout)
    trials = {}
    for told in (event["result"] for event in events if "result" in event):
        steps, mapped = tuple(map(_step, told["steps"])), tuple(told.get("libraries", ()))
        trials[told["task"]] = Trial(
            job.members[told["task"]],
            steps,
            mapped,
            told.get("output", ""),
            tuple(told.get("extras", ())),
        )
    found = [trials[number] for number in sorted(trials)]
    left = [member for number, member in enumerate(job.members) if number not in trials]
    if not left:
        return found
    # Where the framework cannot be imported, its members would only fail in the same way.
    first = [event["first"] for event in events if "first" in event]
    if first and first[-1] is not True and "error" in first[-1]:
        step = _step(first[-1])
    elif events and "ended" in events[-1]:
        step = Step("start", left[0].module, None, events[-1]["ended"], is_aborted=True)
    else:
        name, subject = ("import", job.first) if first == [True] else ("start", left[0].module)
        step = Step(name, subject, None, _how_it_ended(result), result.timed_out)
    member = next((m for m in left if m.module == step.subject), Member(job.first, job.first))
    return [*found, Trial(member, (step,), output=result.stderr[-20_000:])]


def _step(told: dict[str, Any]) -> Step:
    status, raised = told.pop("status", None), told.pop("raised", None)
    step = Step(**told)
    if raised:
        fields: Any = {k: tuple(v) if isinstance(v, list) else v for k, v in raised.items()}
        return step._replace(raised=Raised(**fields))
    if status is not None or step.timed_out:
        return step._replace(error=_how_it_ended(Result(status, "", "", step.timed_out)))
    return step


def _events(output: str) -> list[dict[str, Any]]:
    events = []
    for line in output.splitlines():
        with suppress(ValueError):  # another thread's output cut into it
            events += [json.loads(line[len(trial.MARK) :])] if line.startswith(trial.MARK) else []
    return events


def _how_it_ended(result: Result) -> str:
    if result.timed_out:
        return "It did not end in time."
    if result.status is None:
        return f"Python did not start: {result.stderr}"
    if result.status < 0:
        return f"{signal.strsignal(-result.status)} (signal {-result.status})"
    return crash_of(result.status) or f"Python ended with exit status {result.status}"
