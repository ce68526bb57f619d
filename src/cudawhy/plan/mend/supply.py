"""Libraries for a package that does not ask for NVIDIA's wheels, and so does not look into them."""

from __future__ import annotations

from collections.abc import Sequence

from cudawhy.compat.driver import driver_cuda_max
from cudawhy.formats.requirement import Need, parse_need, satisfies
from cudawhy.knowledge.libraries import TOOL_WHEELS, distribution_for, library_of
from cudawhy.knowledge.packages import traits_of
from cudawhy.knowledge.successors import Successor, successors
from cudawhy.model.action import InstallBuild
from cudawhy.model.package import Package
from cudawhy.model.versions import CudaVersion
from cudawhy.plan.draft import Draft
from cudawhy.plan.findable import can_preload, preload_fix
from cudawhy.plan.fit import CUDNN
from cudawhy.plan.mend.ranges import all_needs, range_pick, within_ranges
from cudawhy.plan.pins import cudnn_for
from cudawhy.plan.simulate import PLANNED, pin_of
from cudawhy.plan.simulate.installs import shared_folder
from cudawhy.plan.system_libraries import cuda_for

_EVERY_PLATFORM_FROM = 12  # CUDA 11's wheels are whole only for Linux on x86


def with_successor(draft: Draft, package: Package, names: Sequence[str]) -> Draft | None:
    """A release that needs no such library is a smaller change than the library."""
    lacking = set(map(_key, names))
    for row in successors(package.name) if package.from_index is not False else ():
        suits = satisfies(package.version or "", row.versions)
        suits &= satisfies(draft.setting.python or "", row.pythons)
        need = _requirement(draft, row) if suits and row.library in lacking else None
        if need:
            return draft.doing(_install(package, row, need))
    return None


def _requirement(draft: Draft, row: Successor) -> Need | None:
    need = parse_need(row.requirement)
    drivers = (
        one.driver and driver_cuda_max(one.driver, one.system) for one in draft.setting.machines
    )
    is_driven = all(not limit or limit.major >= row.cuda_major for limit in drivers)
    return within_ranges(draft, need) if need and is_driven else None


def _install(package: Package, row: Successor, need: Need) -> InstallBuild:
    if need.name != package.name:
        return pin_of(range_pick(need, row.why))
    pick = range_pick(need, row.why, package.label)
    return InstallBuild(pick, _without_library(package, row.library, pick.version))


def _without_library(package: Package, key: str, version: str) -> Package:
    linkage = package.linkage
    still = (m for m in (linkage.missing if linkage else ()) if _key(m.name) != key)
    linkage = linkage and linkage._replace(missing=tuple(still))
    return package._replace(version=version, origin=PLANNED, linkage=linkage)


def _key(name: str) -> str:
    known = library_of(name)
    return known.key if known else "nvvm" if name.startswith("libdevice") else ""


def with_tools(draft: Draft, package: Package) -> Draft:
    """ptxas and libdevice, from the wheels that the package itself names."""
    names = [m.name for m in package.linkage.missing if m.is_tool] if package.linkage else []
    if replaced := with_successor(draft, package, names):
        return replaced
    declared = all_needs([package], with_extras=True)
    needs = {n.name: n._replace(marker="") for n in declared if n.name.startswith(TOOL_WHEELS)}
    picks = [range_pick(need, f"{package.name} needs it") for need in needs.values()]
    if not picks or package.installer in ("conda", "system"):
        return draft
    again = (p._replace(reinstall=bool(draft.snapshot.package(p.name))) for p in picks)
    return draft.doing(*map(pin_of, again))


def with_wheels(draft: Draft, package: Package, names: Sequence[str]) -> Draft | None:
    """NVIDIA's wheels and a hook that loads them. None where that cannot be done for the user."""
    cuda = package.built_with_cuda or cuda_for(names, draft.snapshot)
    has_wheels = cuda and (
        cuda.major >= _EVERY_PLATFORM_FROM or draft.setting.platform == "linux-x86_64"
    )
    if not cuda or not has_wheels or not can_preload(draft.snapshot, names):
        return None
    wanted = [
        parse_need(distribution_for(n, cuda) or "") for n in _with_headers(names, package, cuda)
    ]
    if not all(wanted):
        return None
    needs = list({need.name: need for need in wanted if need}.values())
    is_aside = any(_would_overwrite(draft, need) for need in needs)
    narrowed = (need if is_aside else within_ranges(draft, need) for need in needs)
    usable = [_for_the_gpu(draft, need) for need in narrowed if need]
    picks = [range_pick(need, f"{package.name} needs it") for need in usable if need]
    if len(picks) < len(needs):
        return None
    if is_aside:
        return draft.asking(preload_fix(package.name, names, picks))
    draft = draft.doing(*(InstallBuild(pick, Package(pick.name, None, PLANNED)) for pick in picks))
    return draft.asking(preload_fix(package.name, names))


def _with_headers(names: Sequence[str], package: Package, cuda: CudaVersion) -> list[str]:
    """What NVRTC compiles includes headers, which come in the runtime's wheel."""
    compiles = traits_of(package.name).compiles_at_run_time and "nvrtc" in map(_key, names)
    return [*names, *([f"libcudart.so.{cuda.major}"] if compiles else [])]


def _would_overwrite(draft: Draft, need: Need) -> bool:
    """Another release of the same wheel, or a wheel for another CUDA that has the same paths."""
    folder, there = shared_folder(need.name), draft.snapshot.package(need.name)
    rivals = (p for p in draft.snapshot.packages if p.name != need.name)
    return (
        bool(there and there.version and not satisfies(there.version, need.specifier))
        or not within_ranges(draft, need)
        or any(folder and shared_folder(rival.name) == folder for rival in rivals)
    )


def _for_the_gpu(draft: Draft, need: Need) -> Need | None:
    if not need.name.startswith(CUDNN):
        return need
    cudnn = cudnn_for(need.name, need.specifier, draft.setting)
    return cudnn and need._replace(specifier=f"=={cudnn.version}")
