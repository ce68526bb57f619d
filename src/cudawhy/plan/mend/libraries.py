"""Installs the CUDA libraries that are missing or wrong."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from cudawhy.formats.requirement import (
    Need,
    parse_need,
    satisfies,
)
from cudawhy.knowledge.catalogue import as_package, find_build
from cudawhy.knowledge.libraries import distribution_for, library_of
from cudawhy.knowledge.packages import is_vendor
from cudawhy.model.action import InstallBuild
from cudawhy.model.linkage import Linkage
from cudawhy.model.package import Package
from cudawhy.model.plan import Pick
from cudawhy.model.versions import release
from cudawhy.plan import pins
from cudawhy.plan.draft import Draft
from cudawhy.plan.findable import finding_wheels
from cudawhy.plan.fit import CUDNN
from cudawhy.plan.mend.ranges import all_needs, range_pick
from cudawhy.plan.mend.supply import with_successor, with_tools, with_wheels
from cudawhy.plan.metadata_gaps import picks_for
from cudawhy.plan.simulate import install_of, pin_of
from cudawhy.plan.system_libraries import supply_fix
from cudawhy.plan.validated import is_nameable
from cudawhy.rules.missing_libraries import user_of_another_release
from cudawhy.rules.subjects import parts_of

_TOOLKIT = "cuda-toolkit"  # a package of no files, whose extras pin each library


def mend_libraries(draft: Draft) -> Draft:
    for blamed in draft.blamed("library-not-installed", "library-wrong-version"):
        if is_nameable(blamed):
            draft = _mended(draft, blamed.name)
    for package in filter(is_nameable, draft.blamed("cuda-tool-missing")):
        draft = with_tools(draft, package)
    return draft


def _mended(draft: Draft, name: str) -> Draft:
    package = draft.snapshot.package(name)
    names = _troubled(package.linkage) if package and package.linkage else []
    if not package or not names:
        return draft
    is_pips = package.installer not in ("conda", "system")
    upgraded = with_successor(draft, package, names) if is_pips else None
    if not upgraded:
        return _supplied(draft, package, names)
    is_done = name not in {found.subject for found in upgraded.errors("library-not-installed")}
    return upgraded if is_done or upgraded.picks == draft.picks else _mended(upgraded, name)


def _troubled(linkage: Linkage) -> list[str]:
    wrong = [gap.provider for gap in linkage.unresolved if gap.winner and not gap.better]
    names = [*(missing.name for missing in linkage.missing if not missing.elsewhere), *wrong]
    # With nothing missing and no symbol lacking, it is the version of cuDNN.
    names = names or [library.name for library in linkage.libraries if "cudnn" in library.name]
    return list(dict.fromkeys(filter(library_of, names)))


def _supplied(draft: Draft, package: Package, names: Sequence[str]) -> Draft:
    row, cuda = draft.row_of(package), package.built_with_cuda
    if cuda and package.name.startswith("jax-"):  # the extra is jax's, not its plugin's
        row = find_build("jax", package.version or "", f"cu{cuda.major}", draft.setting.platform)
    wheels = {name: parse_need(distribution_for(name, cuda) or "") for name in names}
    optional = all_needs(parts_of(package, draft.snapshot), with_extras=True)
    rival = user_of_another_release(package, names, draft.snapshot)
    if rival and is_nameable(rival):
        by_hand = supply_fix(package, names, draft.setting, draft.snapshot, rival.name)
        return with_wheels(draft, package, names) or draft.asking(by_hand)
    if package.installer not in ("conda", "system"):
        is_absent = any(
            wheel and not draft.snapshot.package(wheel.name) for wheel in wheels.values()
        )
        if row and row.extras and is_absent:
            pick, *by_name = picks_for(row, draft.setting.python)
            picks = by_name or [pick._replace(why="its extras bring the libraries")]
            draft = draft.doing(*(InstallBuild(one, None, row.requires) for one in picks))
            draft = draft.asking(*finding_wheels(package.name, package.version, draft.snapshot))
            return hold_cudnn(draft, all_needs([as_package(row)]))
        if needs := _wanted(draft, wheels.values(), optional):
            why = f"{package.name} needs it"
            return draft.doing(*(pin_of(_pick(draft, need, why)) for need in needs))
    if not (package.linkage and any(m.name in names for m in package.linkage.missing)):
        return draft
    by_hand = supply_fix(package, names, draft.setting, draft.snapshot)
    return with_wheels(draft, package, names) or draft.asking(by_hand)


def _wanted(draft: Draft, wheels: Iterable[Need | None], declared: Sequence[Need]) -> list[Need]:
    """The package's own requirements that provide the libraries: it knows where to find those."""
    by_name = {need.name: need for need in declared}
    found = []
    for wheel in wheels:
        # A wheel that is there without being declared came with another, and is found as it is.
        fallback = wheel if wheel and draft.snapshot.package(wheel.name) else None
        need = wheel and (by_name.get(wheel.name) or by_name.get(_TOOLKIT) or fallback)
        if not need:
            return []
        found.append(need)
    if draft.snapshot.packages_complete:  # the loader stops at the first library that it lacks
        certain = (n for n in declared if is_vendor(n.name) and "extra" not in n.marker)
        found += [need for need in certain if not draft.snapshot.package(need.name)]
    return list(dict.fromkeys(need._replace(marker="") for need in found))


def _pick(draft: Draft, need: Need, why: str) -> Pick:
    cudnn = None
    if need.name.startswith(CUDNN) and not need.pin:
        cudnn = pins.cudnn_for(need.name, need.specifier, draft.setting)
    need = need._replace(specifier=f"=={cudnn.version}") if cudnn else need
    there = draft.snapshot.package(need.name)
    is_there = there and there.version and satisfies(there.version, need.specifier)
    pick = range_pick(need, why, there.label if there and not is_there else None)
    return pick._replace(reinstall=bool(is_there) and need.name != _TOOLKIT)


def hold_cudnn(draft: Draft, needs: Sequence[Need]) -> Draft:
    """Names a cuDNN wherever `needs` would let the installer take one that lacks the GPU."""
    for build in pins.cudnn_limits(needs, draft.setting):
        draft = draft.doing(install_of(build, pins.cudnn_pick(build)))
    return draft


def mend_cudnn(draft: Draft) -> Draft:
    """Swaps a cuDNN that lacks the GPU for one that has it, where its users admit one."""
    for old in draft.blamed("arch-unsupported"):
        specifier = cudnn_range(draft, old) if old.name.startswith(CUDNN) else None
        build = specifier and pins.cudnn_for(old.name, specifier, draft.setting)
        if build:
            pick = pins.cudnn_pick(build, "the newest cuDNN with code for this GPU")
            draft = draft.doing(install_of(build, pick._replace(replaces=old.label)))
    return draft


def cudnn_range(draft: Draft, cudnn: Package) -> str:
    needs = all_needs(draft.snapshot.packages, with_extras=True)
    major = (
        f"=={release(cudnn.version)[0]}.*" if cudnn.version and release(cudnn.version) else ">=0"
    )
    return ",".join(filter(None, (major, pins.joint_specifier(cudnn.name, needs))))
