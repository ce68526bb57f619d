"""Imports a framework once, and forks the workers that try its members.

Workers take several members each, so that what those share is imported once too. A failure
counts only in a worker that has tried nothing else. Windows cannot fork and macOS cannot do so
safely, so there each worker is a new Python.
"""

import contextlib
import gc
import importlib
import json
import os
import subprocess
import sys
import tempfile
import time
from typing import Callable, List, Optional

from . import MARK
from .confinement import confine
from .worker import Json, Worker, attempt

_MAX_OUTPUT = 8 << 20
_KEPT_OUTPUT = 20_000


def tell(**event: object) -> None:
    line = f"\n{MARK}{json.dumps(event)}\n".encode()
    while line:
        line = line[os.write(1, line) :]


class Watched:
    """A worker, as the server sees it."""

    def __init__(self, job: Json, numbers: List[int], claims: str) -> None:
        self._job = job
        stem = os.path.join(tempfile.mkdtemp(dir=job["scratch"]), "worker")
        self._output = open(stem + ".output", "a+b", buffering=0)  # noqa: SIM115
        self._notes = open(stem + ".notes", "w+b", buffering=0)  # noqa: SIM115
        self._unread, self._heard_at, self._tried = b"", time.monotonic(), 0
        self._current: Optional[Json] = None
        self._is_in_step = False
        self.results: List[Json] = []
        self.is_over = self.has_worked = False
        order = {"notes": stem + ".notes", "numbers": numbers, "claims": claims}
        self._pid = 0
        self._poll = self._fork(order) if job["forks"] else self._spawn(order)

    def _fork(self, order: Json) -> Callable[[], Optional[int]]:
        self._pid = os.fork()
        if not self._pid:
            os.dup2(self._output.fileno(), 1)
            os.dup2(self._output.fileno(), 2)
            _work(self._job, order)

        def poll() -> Optional[int]:
            pid, status = os.waitpid(self._pid, os.WNOHANG)
            if not pid:
                return None
            return -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)

        return poll

    def _spawn(self, order: Json) -> Callable[[], Optional[int]]:
        argv = [*self._job["argv"], json.dumps(order)]
        process = subprocess.Popen(argv, stdout=self._output, stderr=self._output)
        self._pid = process.pid
        return process.poll

    def look(self) -> None:
        status = self._poll()
        *lines, self._unread = (self._unread + self._notes.read()).split(b"\n")
        for line in lines:
            self._heard_at = time.monotonic()
            self._hear(json.loads(line.decode()))
        if os.fstat(self._output.fileno()).st_size > _MAX_OUTPUT:
            self._output.truncate(0)
        if status is not None:
            self._end({"status": status})
        elif time.monotonic() - self._heard_at > self._job["seconds"]:
            with contextlib.suppress(OSError):
                os.kill(self._pid, 9)
            self._end({"timed_out": True})

    def _hear(self, event: Json) -> None:
        if "task" in event:
            self._tried += 1
            self._current = {"task": event["task"], "steps": [], "is_alone": self._tried == 1}
        elif self._current is None:
            return
        elif "step" in event:
            self._current["steps"].append(event["step"])
            tell(doing=event["step"])
        elif "outcome" in event:
            self._current["steps"][-1].update(event["outcome"])
        elif "libraries" in event or "extras" in event:
            self._current.update(event)
        else:
            self._finish(self._current)
        self._is_in_step = "step" in event

    def _finish(self, result: Json) -> None:
        if any("error" in step or _has_failed(step) for step in result["steps"]):
            size = self._output.seek(0, os.SEEK_END)
            self._output.seek(max(0, size - _KEPT_OUTPUT))
            result["output"] = self._output.read(_KEPT_OUTPUT).decode("utf-8", "replace")
        self.results.append(result)
        self._current = None

    def _end(self, how: Json) -> None:
        if self._current:
            if not self._is_in_step:
                module = self._job["tasks"][self._current["task"]]["module"]
                self._current["steps"].append({"name": "start", "subject": module, "gpu": None})
            self._current["steps"][-1].update(how)
            self._finish(self._current)
        self.is_over, self.has_worked = True, self._tried > 0
        self._output.close()
        self._notes.close()


def _has_failed(step: Json) -> bool:
    """Finding no GPU is for the host to judge."""
    is_raised = "error" in step and step["name"] != "devices"
    return is_raised or "status" in step or "timed_out" in step


def _work(job: Json, order: Json) -> None:
    try:
        Worker(job, order["notes"]).work(order["numbers"], order["claims"])
    finally:
        os._exit(0)  # some frameworks hang or crash as they shut down


def _share_out(job: Json, numbers: List[int], workers: int) -> List[int]:
    """Tells each task's result, and returns those that failed after another had been tried."""
    claims = tempfile.mkdtemp(dir=job["scratch"])
    doubtful: List[int] = []
    watched = [Watched(job, numbers, claims) for _ in numbers[:workers]]
    while watched:
        time.sleep(0.01)
        for worker in list(watched):
            worker.look()
            while worker.results:
                result = worker.results.pop(0)
                is_hung = any("timed_out" in step for step in result["steps"])
                if result["is_alone"] or is_hung or not any(map(_has_failed, result["steps"])):
                    tell(result=result)
                else:
                    doubtful.append(result["task"])
            if worker.is_over:
                watched.remove(worker)
                if worker.has_worked and len(os.listdir(claims)) < len(numbers):
                    watched.append(Watched(job, numbers, claims))
    return doubtful


def _serve(job: Json) -> None:
    if job["forks"]:
        confine(job["scratch"], job["bytecode"])
        if job["first"]:
            step = {"name": "import", "subject": job["first"], "gpu": None}
            tell(doing=step, first=True)
            outcome = attempt(lambda: importlib.import_module(job["first"]))
            tell(first=dict(step, **outcome))
            if outcome:
                return
        if hasattr(gc, "freeze"):  # or each worker's collector would copy the shared pages
            gc.freeze()
    for number in _share_out(job, list(range(len(job["tasks"]))), job["workers"]):
        _share_out(job, [number], 1)


def main(job_file: str, order: str = "") -> None:
    del sys.argv[1:]  # some packages parse them as they are imported
    with open(job_file, encoding="utf-8") as file:
        job = json.load(file)
    gc.set_threshold(50_000, 20, 100)  # imports make many objects and little garbage
    if order:
        confine(job["scratch"], job["bytecode"])
        _work(job, json.loads(order))
    try:
        _serve(job)
        tell(ended="a worker did not start")  # it is read only if a task has no result
    except Exception as error:  # such as a full disk, or no memory for a fork
        with contextlib.suppress(OSError):
            tell(ended=str(error))
    if sys.platform != "win32" and os.getpgrp() == os.getpid():
        os.killpg(0, 9)  # with whatever the packages have left running
    os._exit(0)
