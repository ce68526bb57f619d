"""Was each framework built with CUDA at all?"""

from __future__ import annotations

from collections.abc import Iterator

from cudawhy.formats.requirement import declared_needs
from cudawhy.knowledge.codes import problem
from cudawhy.knowledge.packages import traits_of
from cudawhy.model.details.packages import CpuBuild
from cudawhy.model.package import Package
from cudawhy.model.problem import Open, Outcome, Problem, Severity
from cudawhy.model.snapshot import Snapshot
from cudawhy.model.versions import release
from cudawhy.rules.subjects import frameworks, is_in_effect, passes

_CAUSE = "cpu-only-build"
_LAST_TENSORFLOW_WITH_WINDOWS_GPU = (2, 10)


def built_with_cuda(snapshot: Snapshot) -> Iterator[Outcome]:
    if snapshot.machine.system == "macos":
        return  # there is no other kind of build to install
    families: dict[str, list[Package]] = {}
    for package in frameworks(snapshot):
        families.setdefault(traits_of(package.name).family or "", []).append(package)
    any_uses_gpu = any(package.has_cuda for members in families.values() for package in members)
    for family, members in families.items():
        cpu = next((package for package in members if package.has_cuda is False), None)
        if any(package.has_cuda for package in members):
            yield from (passes(_CAUSE, package, f"{family} has CUDA") for package in members)
        elif not cpu:
            yield Open(_CAUSE, members[0].name, f"which build of {family} is installed")
        elif _is_incidental(family, members, snapshot) and (any_uses_gpu or "torch" in families):
            continue
        elif all(is_in_effect(package) and not package.overlaps for package in members):
            yield _cpu_build(cpu, family, "warning" if any_uses_gpu else "error", snapshot)


def _is_incidental(family: str, members: list[Package], snapshot: Snapshot) -> bool:
    """It came as another's dependency. So does torch, but people then count on its GPU."""
    names = {family, *(package.name for package in members)}
    users = (user for user in snapshot.installed if traits_of(user.name).family != family)
    # Most lines need no parsing.
    lines = (line for user in users for line in user.requires if family[:3] in line.lower())
    return family != "torch" and any(need.name in names for need in declared_needs(tuple(lines)))


def _cpu_build(package: Package, family: str, severity: Severity, snapshot: Snapshot) -> Problem:
    code = "framework-without-cuda"
    is_late = release(package.version or "")[:2] > _LAST_TENSORFLOW_WITH_WINDOWS_GPU
    has_none = family == "jax" or (family == "tensorflow" and is_late)
    if snapshot.machine.system == "windows" and has_none:
        code = "no-windows-gpu-build"
    fact = "jaxlib alone is CPU-only" if family == "jax" else "it holds no CUDA code"
    facts = [package.origin.shows(fact)]
    facts += [
        gpu.origin.shows(f"the {gpu.label} stays idle") for gpu in (snapshot.machine.gpus or ())[:1]
    ]
    return problem(code, package.name, CpuBuild(package, family), facts, severity=severity)
