"""Do the members of the stack go together? These rules need no record of a package."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cudawhy.formats.requirement import Need, clauses, parse_need, satisfies
from cudawhy.knowledge.codes import problem
from cudawhy.knowledge.known_issues import bad_pairs
from cudawhy.knowledge.packages import is_vendor
from cudawhy.knowledge.tables import table
from cudawhy.model.details.stack import Skew
from cudawhy.model.evidence import Evidence, Origin
from cudawhy.model.installed import BrokenImport
from cudawhy.model.problem import Problem
from cudawhy.model.snapshot import Snapshot
from cudawhy.model.words import listed
from cudawhy.rules.requirements import (
    Unmet,
    declared_fact,
    installed_fact,
    is_met,
    unmet_needs,
)
from cudawhy.rules.subjects import framework_name, is_in_effect

_MOST_LISTED = 5


class _Clash(NamedTuple):
    skew: Skew
    facts: Sequence[Evidence]


def members_agree(snapshot: Snapshot) -> Iterator[Problem]:
    """One error for each provider, however many it takes down, and two warnings at most."""
    unmet = [one for one in unmet_needs(snapshot) if not _is_anothers(snapshot, one)]
    clashes = (*_known_pairs(snapshot), *_refusals(snapshot, unmet), *_traced(snapshot, unmet))
    by_provider: dict[str, list[_Clash]] = {}
    for clash in clashes:
        by_provider.setdefault(clash.skew.provider or clash.skew.wanted, []).append(clash)
    yield from (_error(snapshot, alike) for alike in by_provider.values())
    askers = {clash.skew.asker for clash in clashes}
    rest = [u for u in unmet if u.need.name not in by_provider and u.asker.name not in askers]
    rest.sort(key=lambda one: one.asker.role != "used")
    for code, is_there in (("requirement-missing", False), ("requirement-unmet", True)):
        alike = [one for one in rest if bool(snapshot.distribution(one.need.name)) == is_there]
        yield from [_warning(snapshot, code, alike)] if alike else ()


def _is_anothers(snapshot: Snapshot, unmet: Unmet) -> bool:
    """Between GPU packages, and for NVIDIA's wheels, other rules go by the binaries."""
    asker, name = snapshot.package(unmet.asker.name), unmet.need.name
    if is_vendor(name) or is_vendor(unmet.asker.name):
        return True
    return bool(asker and (snapshot.package(name) or framework_name(asker) == name))


def _error(snapshot: Snapshot, alike: Sequence[_Clash]) -> Problem:
    skew, facts = next((one for one in alike if one.skew.member == one.skew.asker), alike[0])
    others = dict.fromkeys(one.skew.member for one in alike if one.skew.member != skew.member)
    if others:
        too = f"it also breaks {listed(others, _MOST_LISTED)}"
        facts = [*facts, Origin("their imports").shows(too)]
    is_there = snapshot.distribution(skew.provider)
    code = "package-versions-clash" if is_there else "requirement-missing"
    return problem(code, skew.member, skew, facts)


def _warning(snapshot: Snapshot, code: str, alike: Sequence[Unmet]) -> Problem:
    (asker, need), *others = alike
    facts = [declared_fact(alike[0]), installed_fact(snapshot, need.name)]
    for other in others[:_MOST_LISTED]:
        declared = declared_fact(other)
        found = installed_fact(snapshot, other.need.name)
        facts.append(declared._replace(fact=f"{declared.fact}, and {found.fact}"))
    if more := len(others[_MOST_LISTED:]):
        facts.append(Origin("the packages' metadata").shows(f"{more} more are unmet"))
    skew = Skew(asker.name, asker.name, need.name, "range", str(need))
    return problem(code, asker.name, skew, facts, severity="warning")


def _known_pairs(snapshot: Snapshot) -> Iterator[_Clash]:
    for pair in bad_pairs() if snapshot.installed else ():
        member, needs = parse_need(pair.member), parse_need(pair.needs)
        assert member and needs
        found, provider = snapshot.distribution(member.name), snapshot.distribution(needs.name)
        is_meant = found and found.version and found.role == "used" and is_met(snapshot, member)
        if is_meant and provider and not is_met(snapshot, needs):
            skew = Skew(member.name, member.name, needs.name, "range", str(needs))
            known = Origin("a known issue", "inferred").shows(pair.why)
            yield _Clash(skew, [known, installed_fact(snapshot, needs.name)])


def _refusals(snapshot: Snapshot, unmet: Sequence[Unmet]) -> Iterator[_Clash]:
    """Most packages run outside the ranges that they declare; some compare them as they load."""
    for one in unmet:
        asker, need = one
        member = asker.name if asker.role == "used" else asker.imported_by
        if member and _is_checked(snapshot, one):
            checks = Origin(asker.name, "inferred").shows("it checks that as it is imported")
            facts = [declared_fact(one), checks, installed_fact(snapshot, need.name)]
            yield _Clash(Skew(member, asker.name, need.name, "range", str(need)), facts)


def _is_checked(snapshot: Snapshot, unmet: Unmet) -> bool:
    asker, need = unmet
    row = table("imports")["checked_at_import"]["rows"].get(asker.name)
    if not row or not satisfies(asker.version, row.get("versions", "")):
        return False
    if need.name in row.get("least", ()):
        floors = [sign + bound for sign, bound in clauses(need.specifier) if sign[0] == ">"]
        return not is_met(snapshot, Need(need.name, specifier=",".join(floors)))
    optional = row.get("if_installed", ()) if snapshot.distribution(need.name) else ()
    return need.name in (*row.get("names", ()), *optional)


def _traced(snapshot: Snapshot, unmet: Sequence[Unmet]) -> Iterator[_Clash]:
    for broken in snapshot.broken_imports:
        from cudawhy.rules.providers import declared_as  # with tables that a healthy check spares

        provider = broken.provider or declared_as(broken.wanted, snapshot)
        if _is_explained(snapshot, broken, provider):
            continue
        verb = "it was generated for" if broken.kind == "range" else "it needs"
        reached = f"{verb} {broken.wanted}, and `import {broken.module}` runs it"
        facts = [Origin(broken.place).shows(reached)]
        own = (u for u in unmet if (u.asker.name, u.need.name) == (broken.asker, provider))
        facts += map(declared_fact, own)
        facts += [installed_fact(snapshot, provider)] if provider else []
        yield _Clash(Skew(broken.member, broken.asker, provider, broken.kind, broken.wanted), facts)


def _is_explained(snapshot: Snapshot, broken: BrokenImport, provider: str) -> bool:
    """Whether another rule traces it to a deeper cause."""
    asker, offering = snapshot.package(broken.asker), snapshot.package(provider)
    if asker and (not is_in_effect(asker) or (framework_name(asker) == provider and not offering)):
        return True
    return bool(offering and (offering.damage or not is_in_effect(offering)))
