"""What a change to a variable or a search path does to what the loader and Python find."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence
from typing import Callable

from cudawhy.model.action import (
    Action,
    AddSearchPath,
    DropSearchPath,
    InstallWithConda,
    MoveAside,
    SetVariable,
    SupplyLibraries,
)
from cudawhy.model.linkage import Copy, Library, Linkage
from cudawhy.model.package import Package
from cudawhy.model.plan import Preload
from cudawhy.model.snapshot import Snapshot
from cudawhy.rules.environment import is_in_user_site


def after_search_change(snapshot: Snapshot, action: Action) -> Snapshot:
    if isinstance(action, SetVariable):
        return _after_variable(snapshot, action)
    if isinstance(action, AddSearchPath):
        return _with_first(snapshot, action.folders)
    if isinstance(action, DropSearchPath):
        return _without_entries(snapshot, action)
    if isinstance(action, SupplyLibraries):
        return _with_libraries(snapshot, action.names)
    if isinstance(action, Preload):
        return _with_hook(snapshot, action)
    if isinstance(action, InstallWithConda) and "libstdcxx" in action.specs:
        return relinked(snapshot, _with_newest_libstdcxx)
    if isinstance(action, MoveAside):
        for package in snapshot.packages:
            if package.shadowed_by == action.path:
                snapshot = snapshot.with_package(package._replace(shadowed_by=None))
    return snapshot


def relinked(snapshot: Snapshot, change: Callable[[Linkage], Linkage]) -> Snapshot:
    packages = (
        p._replace(linkage=change(p.linkage)) if p.linkage else p for p in snapshot.packages
    )
    return snapshot._replace(packages=tuple(packages))


def leads_to(entry: str, copy: Copy) -> bool:
    """Whether this entry of a search path is the one through which the copy is found."""
    if copy.entry:
        return entry == copy.entry
    path = posixpath.normpath(entry)
    if copy.via == "preload":
        return copy.path.startswith(f"{path}/")
    return path in (copy.path, posixpath.dirname(copy.path), posixpath.basename(copy.path))


def _after_variable(snapshot: Snapshot, action: SetVariable) -> Snapshot:
    variables = {name: value for name, value in snapshot.variables.items() if name != action.name}
    variables.update({} if action.value is None else {action.name: action.value})
    snapshot = snapshot._replace(variables=variables)
    if action.name == "PYTHONNOUSERSITE" and action.value:
        return _without_packages(snapshot, is_in_user_site)
    if action.name == "LD_PRELOAD" and action.value:
        preloaded = action.value
        return _with_winners(snapshot, lambda _, other: other.path == preloaded)
    return snapshot


def _with_first(snapshot: Snapshot, folders: Sequence[str]) -> Snapshot:
    def is_reached(copy: Copy) -> bool:
        return posixpath.dirname(copy.path) in folders

    def with_found(linkage: Linkage) -> Linkage:
        still = (m for m in linkage.missing if not any(map(is_reached, m.elsewhere)))
        return linkage._replace(missing=tuple(still))

    return _with_winners(relinked(snapshot, with_found), lambda _, other: is_reached(other))


def _without_entries(snapshot: Snapshot, action: DropSearchPath) -> Snapshot:
    def loses(winner: Copy, _: Copy) -> bool:
        return any(leads_to(entry, winner) for entry in action.entries)

    def is_cut_off(package: Package) -> bool:
        return any(snapshot.is_folder_of(entry, package) for entry in action.entries)

    is_pythons = action.variable == "PYTHONPATH"
    return _with_winners(_without_packages(snapshot, is_cut_off) if is_pythons else snapshot, loses)


def _with_winners(snapshot: Snapshot, takes_over: Callable[[Copy, Copy], bool]) -> Snapshot:
    """`takes_over` says whether the copy that won gives way to another."""

    def resolved(library: Library) -> Library:
        heir = next((copy for copy in library.losers if takes_over(library.winner, copy)), None)
        return Library(library.name, heir, library.stage) if heir else library

    def change(linkage: Linkage) -> Linkage:
        gaps = (
            gap
            for gap in linkage.unresolved
            if not (gap.winner and gap.better and takes_over(gap.winner, gap.better))
        )
        libraries = tuple(map(resolved, linkage.libraries))
        return linkage._replace(libraries=libraries, unresolved=tuple(gaps))

    return relinked(snapshot, change)


def _without_packages(snapshot: Snapshot, is_cut_off: Callable[[Package], bool]) -> Snapshot:
    """The copies that they hid were never read, so the list is no longer whole."""
    kept = tuple(package for package in snapshot.packages if not is_cut_off(package))
    is_whole = snapshot.packages_complete and len(kept) == len(snapshot.packages)
    return snapshot._replace(packages=kept, packages_complete=is_whole)


def _with_libraries(snapshot: Snapshot, names: Sequence[str]) -> Snapshot:
    def with_found(linkage: Linkage) -> Linkage:
        return linkage._replace(missing=tuple(m for m in linkage.missing if m.name not in names))

    return relinked(snapshot, with_found)


def _with_hook(snapshot: Snapshot, hook: Preload) -> Snapshot:
    """It serves one package, with every copy that is installed and those that it puts aside."""
    package = snapshot.package(hook.package)
    if not package or not package.linkage:
        return snapshot
    brought = hook.names if hook.aside else ()
    still = tuple(m for m in package.linkage.missing if not m.elsewhere and m.name not in brought)
    return snapshot.with_package(package._replace(linkage=package.linkage._replace(missing=still)))


def _with_newest_libstdcxx(linkage: Linkage) -> Linkage:
    gaps = (
        gap for gap in linkage.unresolved if not gap.provider.startswith(("libstdc++", "libgcc"))
    )
    return linkage._replace(unresolved=tuple(gaps))
