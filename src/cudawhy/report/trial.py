"""Words and tables for what was really run."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence

from cudawhy.knowledge.libraries import is_driver_library, library_of
from cudawhy.model.report import Table
from cudawhy.model.trial import Failed, Step, Trial
from cudawhy.model.words import counted, listed


def steps_of(trials: Sequence[Trial]) -> list[Step]:
    """A framework imports its companions, which are members too."""
    steps = [step for trial in trials for step in trial.steps]
    worst = {step[:3]: step for step in sorted(steps, key=lambda step: bool(step.error))}
    return list(dict.fromkeys(worst[step[:3]] for step in steps))


def is_gpu_kernel(step: Step) -> bool:
    return step.name == "kernel" and step.gpu is not None and not step.error


def doing(step: Step) -> str:
    if step.name == "import":
        return f"`import {step.subject}`"
    if step.name in ("devices", "start"):
        return f"{step.subject}'s {'search for GPUs' if step.name == 'devices' else 'start'}"
    return f"{step.subject}'s {step.name} on {_place(step)}"


def _place(step: Step) -> str:
    return "the CPU" if step.gpu is None else f"GPU {step.gpu}"


def last_line(step: Step) -> str:
    """The exception's own first line, which advice may follow."""
    if step.raised and not step.raised.modules:
        return step.raised.headed.partition("\n")[0][:300]
    last_traceback = (step.error or "").rpartition("Traceback (most recent call last):\n")[2]
    lines = (line for line in last_traceback.splitlines() if line[:1].strip())
    return next(lines, "")[:300]


def what_ran(steps: Sequence[Step]) -> str:
    """Such as "12 packages were imported and 5 of them tried on the CPU"."""
    imports = [step for step in steps if step.name == "import"]
    passed = sum(not step.error for step in imports)
    tried = {step.subject for step in steps if step.name != "import" and not step.error}
    count = counted(len(imports), "package")
    count = count if passed == len(imports) else f"{passed} of {count}"
    place = "" if any(map(is_gpu_kernel, steps)) else " on the CPU"
    more = f" and {len(tried)} tried{place}" if tried else ""
    return f"{count} {'was' if passed == 1 else 'were'} imported{more}"


def trial_json(trials: Sequence[Trial], faults: Sequence[Failed]) -> dict[str, object]:
    steps, severities = steps_of(trials), {one.step[:3]: one.severity for one in faults}
    return {
        "kernel_ran": any(map(is_gpu_kernel, steps)),
        "steps": [
            {
                "step": step.name,
                "subject": step.subject,
                "gpu": step.gpu,
                "error": last_line(step) if step.error else None,
                **({"severity": severities.get(step[:3])} if step.error else {}),
            }
            for step in steps
        ],
        "libraries": _mapped(trials),
    }


def trial_tables(trials: Sequence[Trial], is_assumed: bool) -> Iterator[Table]:
    steps = steps_of(trials)
    legend = "No kernel ran on a GPU."
    if any(map(is_gpu_kernel, steps)):
        legend = "These are this machine's GPUs, not the assumed ones." if is_assumed else ""
    rows = tuple(_rows(steps)) or (("No framework is installed.", ""),)
    yield Table("Really run", (), rows, legend)
    for module, paths in _mapped(trials).items():
        if paths:
            rows = tuple((os.path.basename(path), _short(os.path.dirname(path))) for path in paths)
            yield Table(f"Libraries that {module} really mapped", (), rows)


def _rows(steps: Sequence[Step]) -> Iterator[tuple[str, str]]:
    by_subject: dict[str, list[Step]] = {}
    for step in steps:
        by_subject.setdefault(step.subject, []).append(step)
    plain = [name for name, own in by_subject.items() if len(own) == 1 and not own[0].error]
    for name, own in by_subject.items():
        if name not in plain:
            yield name, ", ".join(map(_outcome, own))
    if plain:
        yield "imported", listed(plain, most=len(plain))


def _outcome(step: Step) -> str:
    place = "" if step.gpu is None else f" on {_place(step)}"
    return f"{step.name}{place}{' failed' if step.error else ''}"


def _mapped(trials: Sequence[Trial]) -> dict[str, list[str]]:
    return {
        trial.member.module: [p for p in trial.mapped if library_of(p) or is_driver_library(p)]
        for trial in trials
        if trial.member.is_framework
    }


def _short(folder: str) -> str:
    return re.sub(r".*[/\\](?=(?:site|dist)-packages)", "", folder)
