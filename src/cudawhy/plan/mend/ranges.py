"""The ranges that the installed distributions declare, and picks within them."""

from __future__ import annotations

from collections.abc import Iterable

from cudawhy.formats.requirement import Need, clauses, declared_needs
from cudawhy.model.package import Package
from cudawhy.model.plan import Pick
from cudawhy.model.versions import release
from cudawhy.plan.draft import Draft
from cudawhy.plan.pins import joint_specifier
from cudawhy.plan.validated import is_plain_requirement
from cudawhy.rules.requirements import range_for_all


def all_needs(packages: Iterable[Package], with_extras: bool = False) -> list[Need]:
    needs = (need for p in packages for need in declared_needs(p.requires, with_extras))
    return [need for need in needs if is_plain_requirement(str(need))]


def within_ranges(draft: Draft, need: Need) -> Need | None:
    """Narrowed by what is installed, which an installer ignores. None if nothing suits all."""
    leaving = {*draft.removals, *(pick.name for pick in draft.picks)}
    staying = tuple(one for one in draft.snapshot.installed if one.name not in leaving)
    specifier = joint_specifier(need.name, (need, *all_needs(draft.snapshot.packages)))
    joint = range_for_all(
        draft.snapshot._replace(installed=staying), Need(need.name, (), specifier)
    )
    narrowed = joint and need._replace(specifier=joint.specifier)
    return narrowed if narrowed and is_plain_requirement(str(narrowed)) else None


def range_pick(need: Need, why: str, replaces: str | None = None) -> Pick:
    """Within a range the installer chooses, so the version shown is only its start."""
    floors = (version for sign, version in clauses(need.specifier) if sign[0] in "=>~")
    version = need.pin or max(floors, key=release, default="").removesuffix(".*")
    return Pick(need.name, version, None, str(need), replaces=replaces, why=why)
