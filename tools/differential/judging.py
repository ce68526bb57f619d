"""cudawhy's answers for one case, asked through its command line and compared with the truth."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tools.differential import disturbances, truth
from tools.differential.bases import Base
from tools.differential.drawing import Case
from tools.differential.environment import QUIET, Environment
from tools.differential.processes import Failed, run
from tools.differential.stacks import DRIVER, FRAMEWORKS, GPU

FOUND, MISSED, MISNAMED = "found", "MISSED", "MISNAMED"
SILENT, FALSE_ALARM, NO_REPORT = "silent", "FALSE-ALARM", "NO-REPORT"
REPAIRED, STILL_BROKEN, REPLACED = "repaired", "STILL-BROKEN", "FRAMEWORK-REPLACED"
UNDONE, NOT_UNDONE = "undone", "NOT-UNDONE"

_SOURCE = Path(__file__).resolve().parents[2] / "src"
_MACHINE = ("--gpu", GPU, "--driver", DRIVER)


@dataclass(frozen=True)
class Result:
    marks: dict[str, str]  # by question: check, verify, fix and undo
    seconds: dict[str, float]


class Cudawhy:
    """Keeps each report, and what was printed beside it, in the folder of the transcript."""

    def __init__(self, command: Sequence[str], made: Environment) -> None:
        self._command, self._made = command, made
        self.seconds: dict[str, float] = {}
        self._variables = {
            **{name: value for name, value in QUIET.items() if name != "CUDA_VISIBLE_DEVICES"},
            "UV_CACHE_DIR": run(("uv", "cache", "dir"), made.scratch).stdout.strip(),
            **{f"XDG_{kind}_HOME": str(made.scratch / kind) for kind in ("CACHE", "STATE")},
            "YOLO_CONFIG_DIR": str(made.scratch),
        }

    def ask(self, question: str, *arguments: str) -> Any:
        """The report, or None."""
        transcript, start = self._made.transcript, time.monotonic()
        argv = (*self._command, *arguments, "--python", self._made.python, "--format", "json")
        # From its own folder, since PYTHONPATH would reach the environment that is checked.
        done = run(argv, _SOURCE, self._variables, transcript)
        self.seconds[question] = round(time.monotonic() - start, 1)
        transcript.with_name(f"{question}.json").write_text(done.stdout, encoding="utf-8")
        try:
            return json.loads(done.stdout)
        except ValueError:
            return None


def judge(
    case: Case, base: Base, made: Environment, command: Sequence[str], questions: Sequence[str]
) -> Result:
    made.install(base.pins)
    try:
        disturbances.carry_out(case.steps, made)
    except disturbances.Impossible as reason:
        raise Failed(f"{case.name} cannot be built again: {reason}") from None
    made.warm()
    cudawhy, installed, marks = Cudawhy(command, made), made.packages(), {}
    names = {*case.disturbed, *case.failing}
    names |= {installed[name].module or name for name in names if name in installed}
    for question, options in (("check", ()), ("verify", ("--verify",))):
        if question in questions:
            marks[question] = mark(cudawhy.ask(question, "check", *options, *_MACHINE), case, names)
    if "fix" in questions and case.state == truth.BROKEN:
        marks.update(_repair(case, base, made, cudawhy, "undo" in questions))
    return Result(marks, cudawhy.seconds)


def mark(report: Any, case: Case, names: Iterable[str]) -> str:
    if report is None:
        return NO_REPORT
    errors = [finding for finding in report["findings"] if finding["severity"] == "error"]
    if case.state == truth.HEALTHY:
        return FALSE_ALARM if errors or report["verdict"] == "broken" else SILENT
    if not errors or report["verdict"] != "broken":
        return MISSED
    said = " ".join(f"{error.get('subject') or ''} {error['summary']}" for error in errors)
    words = set(re.findall(r"[\w-]+", _plain(said)))
    return FOUND if any(_is_among(_plain(name), words) for name in names) else MISNAMED


def _plain(text: str) -> str:
    return text.lower().replace("_", "-")


def _is_among(name: str, words: set[str]) -> bool:
    return words.issuperset(name.split("."))  # such as google.protobuf


def _repair(
    case: Case, base: Base, made: Environment, cudawhy: Cudawhy, undo: bool
) -> dict[str, str]:
    before = made.versions()
    report = cudawhy.ask("fix", "fix", "--verify", "--apply", "--yes", *_MACHINE)
    after = made.versions()
    if truth.find(made, base.asked, extras=False).state != truth.HEALTHY:
        marks = {"fix": STILL_BROKEN if report else NO_REPORT}
    else:
        marks = {"fix": REPLACED if framework_replaced(case, before, after) else REPAIRED}
    if undo and after != before:
        cudawhy.ask("undo", "fix", "--undo", "--yes")
        marks["undo"] = UNDONE if made.versions() == before else NOT_UNDONE
    return marks


def framework_replaced(case: Case, before: Mapping[str, str], after: Mapping[str, str]) -> bool:
    kept = (name for name in FRAMEWORKS if name in before and name not in case.changed)
    return any(before[name] != after.get(name) for name in kept)
