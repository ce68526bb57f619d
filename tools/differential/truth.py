"""Whether a stack works, according to its real interpreter."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tools.differential.environment import PROGRAMS, QUIET, Environment
from tools.differential.packages import Package
from tools.differential.processes import Failed, run
from tools.differential.stacks import is_for_the_gpu

HEALTHY, BROKEN, UNCLEAR = "healthy", "broken", "unclear"
_OTHER_API = ("AttributeError", "ImportError", "ModuleNotFoundError", "TypeError")


@dataclass(frozen=True)
class Truth:
    state: str
    why: str = ""
    failing: list[str] = field(default_factory=list)  # distributions
    loaded: list[str] = field(default_factory=list)  # distributions, if it is healthy


def find(
    environment: Environment, asked: Sequence[str], changed: Sequence[str] = (), extras: bool = True
) -> Truth:
    """Does a job with each package asked for, then imports each member and each that changed.

    `extras` are the jobs of the other members. They can only put a healthy stack in doubt.
    """
    installed = environment.packages()
    steps = {f"job:{name}": name for name in asked}
    members = [package for package in installed.values() if package.is_member]
    for package in (*members, *(installed[name] for name in changed if name in installed)):
        if module := package.module:
            steps.setdefault(f"import:{module}", package.name)
    if extras:
        steps.update({f"extra:{p.name}": p.name for p in members if p.name not in asked})
    environment.warm()
    home = Path(tempfile.mkdtemp(dir=environment.scratch))
    argv = (environment.python, PROGRAMS / "program.py", home / "notes.json", *steps)
    variables = {**QUIET, "HOME": str(home), "XDG_CACHE_HOME": str(home)}
    done = run(argv, home, variables, environment.transcript)
    if done.status is None:
        return Truth(UNCLEAR, "the program timed out")
    if not (home / "notes.json").exists():
        raise Failed(f"the program did not start: {done.last_words}")
    notes = json.loads((home / "notes.json").read_text())
    if "loaded" in notes:
        modules = set(notes["loaded"])
        return Truth(HEALTHY, loaded=[n for n, p in installed.items() if p.module in modules])
    return of_failure(notes, steps[notes["step"]], installed, changed)


def of_failure(
    notes: Mapping[str, Any], name: str, installed: Mapping[str, Package], changed: Sequence[str]
) -> Truth:
    """`notes` are those of programs/program.py, which failed at the distribution `name`."""
    error, frames = notes.get("error", "the interpreter crashed"), notes.get("frames", [])
    why = f"{notes['step']}: {' '.join(error.split())[:300]}"
    kind = notes["step"].partition(":")[0]
    if kind == "extra" or (kind == "import" and not installed[name].is_member):
        return Truth(UNCLEAR, f"only what the program does without fails: {why}")
    in_the_job = bool(frames) and frames[-1][0].endswith("_jobs.py")
    if in_the_job and name in changed and name in installed and error.startswith(_OTHER_API):
        return Truth(UNCLEAR, f"the job may not suit this release: {why}")
    files = [file for file, function in frames if function == "<module>"]
    files += [file for file, _ in frames[-1:]]
    inside = {file.rpartition("/site-packages/")[2] for file in files}
    owners = {other for other, package in installed.items() if inside & package.files}
    return Truth(BROKEN, why, sorted({name, *owners}))


def on_a_gpu(truth: Truth, changed: Sequence[str]) -> Truth:
    """What fails on the CPU fails with a GPU too; what works there need not."""
    if truth.state == HEALTHY and any(map(is_for_the_gpu, changed)):
        return Truth(UNCLEAR, "it runs on the CPU, but only a GPU could show that it is healthy")
    return truth
