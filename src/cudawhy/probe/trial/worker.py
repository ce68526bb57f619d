"""Tries members in turn. It notes each step before and after, so a crash shows where it was."""

import contextlib
import functools
import importlib
import json
import os
import sys
from typing import Any, Callable, Dict, List

from . import confinement, raised
from .frameworks import Gpu, exercise
from .mapped import mapped_libraries
from .steps import STEPS, public_names

Json = Dict[str, Any]


def attempt(action: Callable[[], object]) -> Json:
    """How it went, as fields of the host's `Step`."""
    refusals = len(confinement.refusals)
    try:
        action()
    except BaseException as error:  # Rust's panics are no Exception
        outcome: Json = {"error": raised.text_of(error)}
        with contextlib.suppress(Exception):  # an exception's own methods may fail
            outcome["raised"] = raised.describe(error)
        _forget_orphans()
        return dict(outcome, wanted_network=len(confinement.refusals) > refusals)
    return {}


def _forget_orphans() -> None:
    """A failed import leaves its finished submodules, which would let the next one pass."""
    for name in list(sys.modules):
        if name.partition(".")[0] not in sys.modules:
            del sys.modules[name]


def _extras(distribution: str) -> List[str]:
    with contextlib.suppress(Exception):  # Python has had this module since 3.8
        lines = importlib.import_module("importlib.metadata").requires(distribution)
        return [line for line in lines if "extra" in line.partition(";")[2]]
    return []


class Worker:
    def __init__(self, job: Json, notes: str) -> None:
        self._job = job
        self._notes = os.open(notes, os.O_WRONLY | os.O_APPEND)

    def work(self, numbers: List[int], claims: str) -> None:
        """Takes those of the tasks that no other worker has taken."""
        own = os.getpid()
        for number in numbers:
            try:
                os.mkdir(os.path.join(claims, str(number)))
            except FileExistsError:
                continue
            self._note(task=number)
            self._try(self._job["tasks"][number])
            if os.getpid() != own:  # a package forked, and this is its child
                return
            self._note(done=True)

    def _try(self, task: Json) -> None:
        module = task["module"]
        if not self._load(module):
            self._note(extras=_extras(task["distribution"]))
            return
        if task["has_kernels"]:
            exercise(module, list(filter(self._load, task["companions"])), self._run)
        for name in task["steps"]:
            self._run(name, module, None, STEPS[module][name].action)
        if module not in STEPS and not task["has_kernels"] and public_names.are_lazy(module):
            self._run(public_names.NAME, module, None, functools.partial(public_names.load, module))
        if task["is_framework"]:
            self._note(libraries=sorted(mapped_libraries()))

    def _load(self, module: str) -> bool:
        names = filter(None, (self._job["first"], module))
        return self._run("import", module, None, lambda: list(map(importlib.import_module, names)))

    def _run(self, name: str, subject: str, gpu: Gpu, action: Callable[[], object]) -> bool:
        self._note(step={"name": name, "subject": subject, "gpu": gpu})
        outcome = attempt(action)
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):  # a package may have replaced or closed it
                stream.flush()
        self._note(outcome=outcome)
        return not outcome

    def _note(self, **event: object) -> None:
        os.write(self._notes, json.dumps(event).encode() + b"\n")
