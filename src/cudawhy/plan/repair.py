"""The smallest plan that mends an environment. The same rules judge it before and after."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from cudawhy.compat.processor import doubts_about
from cudawhy.formats.markers import python_minor
from cudawhy.model.package import PROGRAM
from cudawhy.model.problem import Problem
from cudawhy.model.snapshot import Snapshot
from cudawhy.model.words import listed
from cudawhy.plan.draft import Draft
from cudawhy.plan.fit import Setting, distinct
from cudawhy.plan.mend.builds import mend_builds
from cudawhy.plan.mend.extensions import mend_extensions
from cudawhy.plan.mend.files import mend_damage, mend_overlaps
from cudawhy.plan.mend.libraries import mend_cudnn, mend_libraries
from cudawhy.plan.mend.members import mend_members
from cudawhy.plan.mend.numpy import mend_numpy
from cudawhy.plan.mend.paths import mend_paths
from cudawhy.plan.own_builds import own_build_notes
from cudawhy.plan.search import family
from cudawhy.plan.validated import is_nameable

# The gentlest first, since it may leave nothing for the rest: a path before a reinstall, a library
# before its framework. A new framework brings its own libraries, and decides what NumPy may be.
_MENDERS = (
    mend_paths,
    mend_overlaps,
    mend_damage,
    mend_cudnn,
    mend_builds,
    mend_extensions,
    mend_libraries,
    mend_paths,  # again, for the libraries that have just come
    mend_numpy,
    mend_members,
)


class Repair(NamedTuple):
    start: Draft
    end: Draft
    other_python: str = ""  # set where the builds need a new environment with this Python
    assumed: tuple[str, ...] = ()  # the usual values that stand in for facts that a log lacks

    def mends(self, found: Problem) -> bool:
        def has_it(draft: Draft) -> bool:
            is_shown = (found.cause, found.subject) in draft.faults
            return is_shown or family(found.subject) in draft.suspected

        return has_it(self.start) and (bool(self.other_python) or not has_it(self.end))


def plan_repair(snapshots: Sequence[Snapshot]) -> Repair | None:
    """One environment on one or more machines. None where nothing that we can name would help."""
    snapshots = [one for one in snapshots if _can_be_planned_for(one)]
    if not snapshots:
        return None
    # A lock may install another extra on each machine; a plan can mend one set of packages.
    before = snapshots[0]
    installed = (before.packages, before.machine.platform)
    machines = (s.machine for s in snapshots if (s.packages, s.machine.platform) == installed)
    start = Draft.of(before, Setting(distinct(machines), python_of(before)))
    rest = [s for s in snapshots if (s.packages, s.machine.platform) != installed]
    repair = plan_repair(rest) if rest and not start.errors() else repair_from(start)
    if repair and len({one.machine.platform for one in snapshots}) > 1:
        platform = repair.start.setting.platform
        note = f"This is for {platform} alone: limit it to that with markers, and check again."
        return repair._replace(end=repair.end.noting(note))
    return repair


def _can_be_planned_for(snapshot: Snapshot) -> bool:
    """x86 builds mend nothing on a GH200, nor do guesses at a Jetson's JetPack."""
    return not any(doubt.decisive for doubt in doubts_about(snapshot.machine, has_files=True))


def python_of(snapshot: Snapshot) -> str | None:
    return (snapshot.interpreter and python_minor(snapshot.interpreter.version)) or None


def repair_from(start: Draft) -> Repair | None:
    draft = start
    for mend in _MENDERS:
        draft = mend(draft) if draft.errors() or draft.picks or draft.suspected else draft
    if start.snapshot.kind in ("image", "container"):
        from cudawhy.plan.image import other_image

        if other := other_image(start, draft):
            return Repair(start, other)
    if draft.picks or draft.removals or draft.fixes or draft.rebuilds:
        return Repair(start, draft.noting(*own_build_notes(start, draft), *_left_over(draft)))
    if not start.errors("gpu-newer-than-build"):
        return None
    from cudawhy.plan.other_python import with_other_python

    moved = with_other_python(start)
    return Repair(start, moved, moved.setting.python or "") if moved else None


def _left_over(draft: Draft) -> list[str]:
    names = {package.name for package in draft.blamed() if is_nameable(package)} - {PROGRAM}
    left = dict.fromkeys(f"{f.cause} in {f.subject}" for f in draft.errors() if f.subject in names)
    return [f"This does not mend {listed(left)}: no build that we know does."] if left else []
