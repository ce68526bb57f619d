"""Moves one side of each clash between two members of the stack."""

from __future__ import annotations

from collections.abc import Iterator

from cudawhy.formats.requirement import Need
from cudawhy.knowledge.packages import traits_of
from cudawhy.model.action import InstallBuild
from cudawhy.model.details.stack import Skew
from cudawhy.model.plan import Pick
from cudawhy.plan.cures import also_missing, cure_for
from cudawhy.plan.draft import Draft
from cudawhy.plan.simulate import pin_of
from cudawhy.plan.validated import is_nameable


def mend_members(draft: Draft) -> Draft:
    skews = [found.detail for found in draft.errors() if isinstance(found.detail, Skew)]
    askers = {skew.asker for skew in skews}
    # What a package lacks no longer matters once that package is replaced.
    for skew in sorted(skews, key=lambda one: one.provider not in askers):
        is_left = any(found.detail == skew for found in draft.errors())
        if is_left and (cure := cure_for(draft.snapshot, skew)):
            needs = dict.fromkeys((cure, *also_missing(draft.snapshot, skew)))
            draft = draft.doing(*(_install(draft, need) for need in needs), *_holding(draft, skew))
    return draft


def _install(draft: Draft, need: Need) -> InstallBuild:
    there = draft.snapshot.distribution(need.name)
    replaces = there.label if there else None
    return pin_of(Pick(need.name, need.pin or "", None, str(need), replaces=replaces))


def _holding(draft: Draft, skew: Skew) -> Iterator[InstallBuild]:
    """Or the installer would take the member's newest release, and move the framework for it."""
    framework = draft.snapshot.package(skew.provider)
    is_picked = any(pick.name == skew.provider for pick in draft.picks)
    if framework and traits_of(framework.name).family and is_nameable(framework) and not is_picked:
        name, version = framework.name, framework.version or ""
        if version:
            yield InstallBuild(Pick(name, version, None, f"{name}=={version}", why="it stays"))
