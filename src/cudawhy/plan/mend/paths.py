"""Takes away what hides a good package or library. Nothing needs to be installed for that."""

from __future__ import annotations

import posixpath

from cudawhy.knowledge.packages import traits_of
from cudawhy.model.action import (
    AddSearchPath,
    DropSearchPath,
    Fix,
    InstallWithConda,
    MoveAside,
    SetVariable,
)
from cudawhy.model.details.packages import MissingLibraries, WrongCopy, WrongLibrary
from cudawhy.model.linkage import Copy
from cudawhy.model.problem import Problem
from cudawhy.model.snapshot import Snapshot
from cudawhy.model.versions import release
from cudawhy.plan.draft import Draft
from cudawhy.plan.findable import can_preload, preload_fix
from cudawhy.plan.simulate.search_paths import leads_to
from cudawhy.plan.validated import is_nameable

_MOST_HOOKS = 10
_CHECK_AGAIN = "Then run `cudawhy check` again: it has not read the copy that was hidden."


def mend_paths(draft: Draft) -> Draft:
    # One folder on the search path serves any number of packages, and a hook only one.
    has_hooks = len(draft.errors("library-off-path")) <= _MOST_HOOKS
    for found in draft.errors():
        fix = path_fix(found, draft.snapshot, has_hooks)
        if fix and fix.actions and fix not in draft.fixes:
            was_complete, draft = draft.snapshot.packages_complete, draft.asking(fix)
            if was_complete and not draft.snapshot.packages_complete:
                draft = draft.noting(_CHECK_AGAIN)
    return draft


def path_fix(found: Problem, snapshot: Snapshot, has_hooks: bool = True) -> Fix | None:
    detail = found.detail
    if found.code == "ptx-compiling-disabled":
        return Fix("Let the driver compile PTX.", (SetVariable("CUDA_DISABLE_PTX_JIT", None),))
    if isinstance(detail, WrongCopy):
        return _other_copy(detail, snapshot)
    if isinstance(detail, MissingLibraries) and found.code == "library-off-path":
        names = [library.name for library in detail.libraries]
        if has_hooks and can_preload(snapshot, names) and is_nameable(detail.package):
            return preload_fix(detail.package.name, names)
        return on_search_path(detail, snapshot)
    if not isinstance(detail, WrongLibrary) or not detail.winner or found.code == "glibc-too-old":
        return None
    python = snapshot.interpreter
    is_condas = python and python.kind == "conda" and detail.winner.path.startswith(python.prefix)
    if is_condas and found.code == "libstdcxx-too-old":
        say = "Update conda's libstdc++, which wins over the system's."
        return Fix(say, (InstallWithConda(("libstdcxx",)),))
    return _unshadow(detail.winner, detail.better, snapshot) if detail.better else None


def _other_copy(detail: WrongCopy, snapshot: Snapshot) -> Fix | None:
    package = detail.packages[0]
    if package.shadowed_by:
        say = (
            f"Rename the local file or folder that has {package.name}'s name, "
            "or run from another folder."
        )
        return Fix(say, (MoveAside(package.shadowed_by),))
    if detail.way == "the user site":
        return Fix("Keep Python from the user site.", (SetVariable("PYTHONNOUSERSITE", "1"),))
    entries = snapshot.entries_of("PYTHONPATH")
    leading = tuple(entry for entry in entries if snapshot.is_folder_of(entry, package))
    drop = DropSearchPath("PYTHONPATH", leading)
    return Fix("Take that folder out of PYTHONPATH.", (drop,)) if leading else None


def _unshadow(winner: Copy, better: Copy, snapshot: Snapshot) -> Fix:
    variable = "PYTHONPATH" if winner.via == "preload" else winner.via
    leading = tuple(entry for entry in snapshot.entries_of(variable) if leads_to(entry, winner))
    if leading:
        say = f"Take it out of {variable}, here and in the file that sets it."
        return Fix(say, (DropSearchPath(variable, leading),))
    if winner.via == "preload":
        return Fix(f"Uninstall the copy in {posixpath.dirname(winner.path)}.")
    if winner.via in ("RPATH", "LD_PRELOAD"):  # nothing but a preload comes before these
        preload = SetVariable("LD_PRELOAD", better.path)
        return Fix("Preload the good copy, or remove the other.", (preload,))
    first = AddSearchPath("LD_LIBRARY_PATH", (posixpath.dirname(better.path),))
    return Fix("Put the good copy's folder first on the search path.", (first,))


def on_search_path(detail: MissingLibraries, snapshot: Snapshot) -> Fix:
    """On Windows each way to add a folder is ignored by one way to load a library."""
    folders = tuple(dict.fromkeys(posixpath.dirname(m.elsewhere[0].path) for m in detail.libraries))
    say = "Put its folder on the search path before Python starts."
    if snapshot.machine.system != "windows":
        return Fix(say, (AddSearchPath("LD_LIBRARY_PATH", folders),))
    python, traits = snapshot.interpreter, traits_of(detail.package.name)
    is_old = python and release(python.version)[:2] in ((3, 6), (3, 7))
    if is_old or (traits.searches_path and traits.family != "cupy"):  # it seeks a toolkit there
        return Fix(say, (AddSearchPath("PATH", folders),))
    return Fix("Add its folder to Python's search.", (AddSearchPath("LD_LIBRARY_PATH", folders),))
