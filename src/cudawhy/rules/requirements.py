"""Does each distribution have what it declares that it needs?"""

from __future__ import annotations

from collections.abc import Iterator

from cudawhy.formats.requirement import Need, can_agree, declared_needs, satisfies
from cudawhy.knowledge.codes import problem
from cudawhy.knowledge.packages import is_vendor
from cudawhy.model.details.stack import Skew
from cudawhy.model.evidence import Evidence, Origin
from cudawhy.model.installed import Installed
from cudawhy.model.problem import Problem
from cudawhy.model.snapshot import Snapshot


def requirements_met(snapshot: Snapshot) -> Iterator[Problem]:
    for asker, need in unmet_needs(snapshot):
        if asker.role == "used" and not is_vendor(need.name):
            code = (
                "requirement-unmet" if snapshot.distribution(need.name) else "requirement-missing"
            )
            skew = Skew(asker.name, asker.name, need.name, "range", str(need))
            yield problem(
                code, asker.name, skew, range_facts(snapshot, asker, need), severity="warning"
            )


def unmet_needs(snapshot: Snapshot) -> Iterator[tuple[Installed, Need]]:
    for asker in snapshot.installed:
        for need in declared_needs(asker.requires):
            if not is_met(snapshot, need):
                yield asker, need


def is_met(snapshot: Snapshot, need: Need) -> bool:
    found = snapshot.distribution(need.name)
    return found is not None and (not found.version or satisfies(found.version, need.specifier))


def range_facts(snapshot: Snapshot, asker: Installed, need: Need) -> list[Evidence]:
    found = snapshot.distribution(need.name)
    there = f"{found.label} is installed" if found else f"{need.name} is not installed"
    return [
        Origin(f"{asker.name}'s metadata").shows(f"it requires {need}"),
        Origin("the installed packages").shows(there),
    ]


def requirement_to_meet(snapshot: Snapshot, asker: str, provider: str) -> Need | None:
    """The range that suits everyone, or else the asker. None where it has what it declares."""
    needs = [
        (one.name, need)
        for one in snapshot.installed
        for need in declared_needs(one.requires)
        if need.name == provider and not need.url
    ]
    own = [need for name, need in needs if name == asker and not is_met(snapshot, need)]
    if not own:
        return None
    specifiers = list(dict.fromkeys(need.specifier for _, need in needs if need.specifier))
    specifier = ",".join(specifiers) if can_agree(specifiers) else own[0].specifier
    return Need(provider, specifier=specifier)
