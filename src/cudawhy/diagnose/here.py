"""Adds this machine's facts to a log's, unless the log is plainly from somewhere else."""

from __future__ import annotations

import re

from cudawhy.diagnose.failures import Failures
from cudawhy.diagnose.hypotheses import hypotheses_of
from cudawhy.diagnose.runner import Diagnosis
from cudawhy.knowledge.events import meaning_of
from cudawhy.model.details.stack import Skew
from cudawhy.model.event import Event
from cudawhy.model.evidence import Unknown
from cudawhy.model.machine import Machine
from cudawhy.model.problem import Problem, Refuted
from cudawhy.model.snapshot import Snapshot
from cudawhy.model.versions import release

# A compiler and the loader fail in these ways whether or not there is a GPU.
_BEFORE_THE_GPU = (
    "library-missing",
    "toolkit-missing",
    "toolkit-mismatch",
    "host-compiler",
    "source-outdated",
)
_NO_GPU_IN_REACH = (
    "no-nvidia-gpu",
    "gpu-hidden",
    "gpu-lost",
    "driver-not-loaded",
    "driver-mismatch",
    "driver-too-old",
    "fabric-manager",
)


def with_here(logged: Snapshot, here: Snapshot) -> Snapshot:
    other_machine = _machine_difference(logged.machine, here.machine)
    other_packages = _package_difference(logged, here)
    difference = other_machine or other_packages
    if difference:
        what = "this machine's facts" if other_machine else "this environment's packages"
        unused = Unknown(
            what, f"they were not used, since {difference}", "Run this where the log was written."
        )
        machine = logged.machine if other_machine else here.machine
        return logged._replace(machine=machine, unknowns=(unused,))
    toolchain = here.toolchain if here.toolchain.toolkit else logged.toolchain
    toolchain = toolchain._replace(building=logged.toolchain.building)
    return here._replace(toolchain=toolchain, log=logged.log)


def bearing_on(failures: Failures, diagnosis: Diagnosis, snapshot: Snapshot) -> Diagnosis:
    """Without the faults of this machine that the failure never met."""
    met = (one for one in diagnosis.problems if not _is_unrelated_clash(one, snapshot))
    return _before_the_gpu(failures, diagnosis._replace(problems=tuple(met)), snapshot)


def _is_unrelated_clash(problem: Problem, snapshot: Snapshot) -> bool:
    """Two packages that clash explain a log only if it names the one that asks, and for what."""
    skew = problem.detail
    if not isinstance(skew, Skew) or problem.events or not snapshot.log:
        return False
    words = set(re.findall(r"\w+", snapshot.log.text))

    def is_named(name: str) -> bool:
        found = snapshot.distribution(name)
        names = (name.replace("-", "_"), *(found.modules if found else ()))
        return any(one.rpartition(".")[2].lower() in words for one in names)

    is_asked = is_named(skew.provider) if skew.kind == "range" else is_named(skew.wanted)
    return not (is_asked and (is_named(skew.member) or is_named(skew.asker)))


def _before_the_gpu(failures: Failures, diagnosis: Diagnosis, snapshot: Snapshot) -> Diagnosis:
    """Without this machine's lack of a GPU, where the failure came before any use of one."""
    machine = snapshot.machine
    if not machine.host or machine.gpus or machine.system == "macos":
        return diagnosis
    if failures.fatal:
        is_earlier = all(map(_precedes_the_gpu, failures.fatal))
    else:
        is_earlier = snapshot.toolchain.building and bool(failures.unexplained)
    if not is_earlier:
        return diagnosis
    return diagnosis._replace(
        problems=tuple(one for one in diagnosis.problems if one.cause not in _NO_GPU_IN_REACH),
        refuted=(*(Refuted(cause, "") for cause in _NO_GPU_IN_REACH), *diagnosis.refuted),
    )


def _precedes_the_gpu(event: Event) -> bool:
    usual = max(hypotheses_of(event), key=lambda one: one.usual)
    return usual.cause in _BEFORE_THE_GPU or meaning_of(event.kind).states == "library-missing"


def _machine_difference(logged: Machine, here: Machine) -> str | None:
    if logged.system and here.system and logged.system != here.system:
        return f"the log is from {logged.system} and this is {here.system}"
    present = {gpu.capability for gpu in here.gpus or ()}
    for gpu in logged.gpus or ():
        is_shown = gpu.origin.basis == "reported" and gpu.capability
        if is_shown and present and None not in present and gpu.capability not in present:
            return f"the log's GPU, {gpu.label}, is not here"
    theirs, ours = (machine.driver and machine.driver.version for machine in (logged, here))
    if theirs and ours and theirs.branch != ours.branch:
        return f"the log has driver {theirs} and this machine has {ours}"
    return None


def _package_difference(logged: Snapshot, here: Snapshot) -> str | None:
    for theirs in logged.packages:
        ours = here.package(theirs.name)
        if not (ours and ours.version and theirs.version) or theirs.origin.basis == "claimed":
            continue
        named = release(theirs.version)
        same_variant = not (theirs.variant and ours.variant) or theirs.variant == ours.variant
        is_guess = theirs.origin.basis == "inferred"
        if release(ours.version)[: len(named)] != named or not (same_variant or is_guess):
            return f"the log has {theirs.label} and this environment has {ours.label}"
    for name, version in logged.log.versions.items() if logged.log else ():
        member, named = here.distribution(name), release(version)
        # Another pip or another six does not make it another environment.
        if not member or member.role != "used" or not member.version or logged.package(name):
            continue
        if release(member.version)[: len(named)] != named:
            return f"the log has {name} {version} and this environment has {member.label}"
    return None
