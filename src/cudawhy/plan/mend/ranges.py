"""The ranges that the installed distributions declare, and picks within them."""

from __future__ import annotations

from collections.abc import Iterable

from cudawhy.formats.requirement import Need, clauses, declared_needs
from cudawhy.model.package import Package
from cudawhy.model.plan import Pick
from cudawhy.model.versions import release
from cudawhy.plan.draft import Draft
from cudawhy.plan.validated import is_plain_requirement


def all_needs(packages: Iterable[Package], with_extras: bool = False) -> list[Need]:
    needs = (need for p in packages for need in declared_needs(p.requires, with_extras))
    return [need for need in needs if is_plain_requirement(str(need))]


def declared_range(draft: Draft, name: str) -> str:
    """What everything that stays asks of a distribution. An installer does not look at that."""
    leaving = {*draft.removals, *(pick.name for pick in draft.picks)}
    staying = (one for one in draft.snapshot.installed if one.name not in leaving)
    needs = [need for one in staying for need in declared_needs(one.requires)]
    needs += all_needs(draft.snapshot.packages)
    own = (need for need in needs if need.name == name and is_plain_requirement(str(need)))
    return ",".join(dict.fromkeys(part for n in own for part in n.specifier.split(",") if part))


def within(need: Need, specifier: str) -> Need:
    """Of several bounds on one side, only the tightest is kept."""
    given = dict.fromkeys(clauses(f"{need.specifier},{specifier}"))

    def is_loose(sign: str, version: str) -> bool:
        rivals = [release(v) for other, v in given if other[0] == sign[0] and sign[0] in "<>"]
        return bool(rivals) and release(version) != (min if sign[0] == "<" else max)(rivals)

    return need._replace(specifier=",".join("".join(one) for one in given if not is_loose(*one)))


def range_pick(need: Need, why: str, replaces: str | None = None) -> Pick:
    """Within a range the installer chooses, so the version shown is only its start."""
    floors = (version for sign, version in clauses(need.specifier) if sign[0] in "=>~")
    version = need.pin or max(floors, key=release, default="").removesuffix(".*")
    return Pick(need.name, version, None, str(need), replaces=replaces, why=why)
