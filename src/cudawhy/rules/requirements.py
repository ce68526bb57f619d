"""What each distribution declares that it needs, and whether it has that."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from cudawhy.formats.requirement import Need, can_agree, declared_needs, satisfies
from cudawhy.model.evidence import Evidence, Origin
from cudawhy.model.installed import Installed
from cudawhy.model.snapshot import Snapshot

_FLAVOUR = (
    r"-(?:headless|contrib(?=-python)|cpu|gpu|nightly|weekly|binary|simd|directml|openvino)\b"
)


class Unmet(NamedTuple):
    asker: Installed
    need: Need


class _Memory:
    """A fleet's nodes share one list of distributions, and so do the machines of a plan."""

    last: tuple[tuple[Installed, ...], tuple[Unmet, ...]] = ((), ())


def unmet_needs(snapshot: Snapshot) -> tuple[Unmet, ...]:
    """Those of the stack's members."""
    installed, unmet = _Memory.last
    if installed is not snapshot.installed:
        unmet = tuple(_unmet(snapshot))
        _Memory.last = snapshot.installed, unmet
    return unmet


def _unmet(snapshot: Snapshot) -> Iterator[Unmet]:
    for asker in snapshot.installed:
        for need in declared_needs(asker.requires) if asker.role else ():
            if not is_met(snapshot, need):
                yield Unmet(asker, need)


def is_met(snapshot: Snapshot, need: Need) -> bool:
    found = snapshot.distribution(need.name)
    if not found:
        return any(_plain_name(one.name) == _plain_name(need.name) for one in snapshot.installed)
    return not found.version or satisfies(found.version, need.specifier)


@cache
def _plain_name(name: str) -> str:
    """The same for the flavours of one package, which install the same files."""
    plain = re.sub(_FLAVOUR, "", name)
    return "tensorflow" if plain == "tf" else plain


def installed_fact(snapshot: Snapshot, name: str) -> Evidence:
    found = snapshot.distribution(name)
    fact = f"{found.label} is installed" if found else f"{name} is not installed"
    return Origin("the installed packages").shows(fact)


def declared_fact(unmet: Unmet) -> Evidence:
    asker, need = unmet
    return Origin(f"{asker.name}'s metadata").shows(f"{asker.label} requires {need}")


def range_for_all(snapshot: Snapshot, wanted: Need) -> Need | None:
    """`wanted`, narrowed by what every other distribution declares. None if nothing suits all."""
    needs = (need for one in snapshot.installed for need in declared_needs(one.requires))
    specifiers = [wanted.specifier, *(n.specifier for n in needs if n.name == wanted.name)]
    if wanted.url or not can_agree(specifiers):
        return None
    return Need(wanted.name, specifier=_tightest(",".join(specifiers)))


def _tightest(specifier: str) -> str:
    """Without the clauses that the others imply, of which popular packages collect dozens."""
    kept = list(dict.fromkeys(filter(None, specifier.split(","))))
    opposites = {">=": "<", "<=": ">", "!=": "==", ">": "<=", "<": ">="}
    for clause in list(kept):
        sign = clause[:2] if clause[:2] in opposites else clause[:1]
        others = [other for other in kept if other != clause]
        if sign in opposites and not can_agree((*others, opposites[sign] + clause[len(sign) :])):
            kept = others
    return ",".join(sorted(kept, key=lambda clause: clause[0] != ">"))
