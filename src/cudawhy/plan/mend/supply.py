"""Libraries for a package that does not ask for NVIDIA's wheels, and so does not look into them."""

from __future__ import annotations

import re
from collections.abc import Sequence

from cudawhy.compat.driver import driver_cuda_max
from cudawhy.formats.requirement import Need, can_agree, parse_need, satisfies
from cudawhy.knowledge.libraries import distribution_for, library_of
from cudawhy.knowledge.packages import traits_of
from cudawhy.knowledge.successors import Successor, successors
from cudawhy.model.action import InstallBuild
from cudawhy.model.package import Package
from cudawhy.model.versions import CudaVersion, release
from cudawhy.plan.draft import Draft
from cudawhy.plan.findable import can_preload, preload_fix
from cudawhy.plan.fit import CUDNN
from cudawhy.plan.mend.ranges import declared_range, range_pick, within
from cudawhy.plan.pins import cudnn_for
from cudawhy.plan.simulate import PLANNED, pin_of
from cudawhy.plan.simulate.installs import shared_folder
from cudawhy.plan.system_libraries import cuda_for
from cudawhy.plan.validated import is_nameable

_EVERY_PLATFORM_FROM = 12  # CUDA 11's wheels are whole only for Linux on x86


def with_successor(draft: Draft, package: Package, names: Sequence[str]) -> Draft | None:
    """A release that needs no such library is a smaller change than the library."""
    lacking = {known.key for known in map(library_of, names) if known}
    for row in successors(package.name) if package.from_index is not False else ():
        suits = satisfies(package.version or "", row.versions)
        suits &= satisfies(draft.setting.python or "", row.pythons)
        need = _requirement(draft, row) if suits and row.library in lacking else None
        if need and can_agree((need.specifier,)):
            return draft.doing(*_installs(draft, package, row, need))
    return None


def _requirement(draft: Draft, row: Successor) -> Need | None:
    in_use = _cuda_in_wheels(draft)
    limits = [
        driver_cuda_max(one.driver, one.system) for one in draft.setting.machines if one.driver
    ]
    majors = [m for m in row.cuda_majors if all(not limit or m <= limit.major for limit in limits)]
    if row.cuda_majors and not majors:
        return None
    major = in_use.major if in_use and in_use.major in majors else next(iter(majors), None)
    need = parse_need(row.requirement.format(major=major))
    return need and within(need, declared_range(draft, need.name))


def _installs(draft: Draft, package: Package, row: Successor, need: Need) -> list[InstallBuild]:
    if need.name == package.name:
        pick = range_pick(need, row.why, package.label)
        return [InstallBuild(pick, _without_library(package, row.library, pick.version))]
    installs, cuda = [pin_of(range_pick(need, row.why))], _cuda_in_wheels(draft)
    if cuda and f"cu{cuda.major}" in need.extras:
        # Left alone, the installer would move the framework's libraries to the newest toolkit's.
        held = Need("cuda-toolkit", specifier=f"=={cuda}.*")
        installs += [pin_of(range_pick(held, "it keeps the CUDA libraries that are in use"))]
    return installs


def _without_library(package: Package, key: str, version: str) -> Package:
    linkage = package.linkage
    still = (m for m in (linkage.missing if linkage else ()) if _key(m.name) != key)
    linkage = linkage and linkage._replace(missing=tuple(still))
    return package._replace(version=version, origin=PLANNED, linkage=linkage)


def _key(name: str) -> str:
    known = library_of(name)
    return known.key if known else ""


def _cuda_in_wheels(draft: Draft) -> CudaVersion | None:
    """The release of the NVIDIA wheels that a framework uses now."""
    for package in draft.snapshot.packages:
        for library in package.linkage.libraries if package.linkage else ():
            owner, numbers = library.winner.owner or "", release(library.winner.version or "")
            if owner.startswith("nvidia-cuda-runtime") and package.built_with_cuda and numbers[1:]:
                return CudaVersion(*numbers[:2])
    return None


def with_wheels(draft: Draft, package: Package, names: Sequence[str]) -> Draft | None:
    """NVIDIA's wheels and a hook that loads them. None where that cannot be done for the user."""
    cuda = package.built_with_cuda or _cuda_in_name(package) or cuda_for(names, draft.snapshot)
    has_wheels = cuda and (
        cuda.major >= _EVERY_PLATFORM_FROM or draft.setting.platform == "linux-x86_64"
    )
    if not cuda or not has_wheels or not can_preload(draft.snapshot, names):
        return None
    wanted = [_wheel_for(name, package, cuda) for name in _with_headers(names, package, cuda)]
    if not all(wanted):
        return None
    needs = list({need.name: need for need in wanted if need}.values())
    is_aside = any(_would_overwrite(draft, need) for need in needs)
    needs = needs if is_aside else [within(n, declared_range(draft, n.name)) for n in needs]
    usable = [_for_the_gpu(draft, need) for need in needs]
    picks = [range_pick(need, f"{package.name} needs it") for need in usable if need]
    if len(picks) < len(needs):
        return None
    if is_aside:
        return draft.asking(preload_fix(package.name, names, picks))
    draft = draft.doing(*(InstallBuild(pick, Package(pick.name, None, PLANNED)) for pick in picks))
    return draft.asking(preload_fix(package.name, names))


def _cuda_in_name(package: Package) -> CudaVersion | None:
    named = re.search(r"-cu(1\d)(?:-|$)", package.name)
    return CudaVersion(int(named[1]), 0) if named else None


def _with_headers(names: Sequence[str], package: Package, cuda: CudaVersion) -> list[str]:
    """What NVRTC compiles includes headers, which come in the runtime's wheel."""
    compiles = traits_of(package.name).compiles_at_run_time and "nvrtc" in map(_key, names)
    return [*names, *([f"libcudart.so.{cuda.major}"] if compiles else [])]


def _wheel_for(name: str, package: Package, cuda: CudaVersion) -> Need | None:
    need = parse_need(distribution_for(name, cuda) or "")
    is_its_own = need and need.name == package.name.replace("-bindings", "-libs")
    if need and is_its_own and package.version and is_nameable(package):
        return need._replace(specifier=f"=={package.version}")  # the two are released as one
    return need


def _would_overwrite(draft: Draft, need: Need) -> bool:
    """Another release of the same wheel, or a wheel for another CUDA that has the same paths."""
    folder, there = shared_folder(need.name), draft.snapshot.package(need.name)
    rivals = (p for p in draft.snapshot.packages if p.name != need.name)
    return (
        bool(there and there.version and not satisfies(there.version, need.specifier))
        or not can_agree((need.specifier, declared_range(draft, need.name)))
        or any(folder and shared_folder(rival.name) == folder for rival in rivals)
    )


def _for_the_gpu(draft: Draft, need: Need) -> Need | None:
    if not need.name.startswith(CUDNN):
        return need
    cudnn = cudnn_for(need.name, need.specifier, draft.setting)
    return cudnn and need._replace(specifier=f"=={cudnn.version}")
