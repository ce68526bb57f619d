"""What a set of moves would do to the declared requirements, and whom it could affect."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import Optional

from cudawhy.formats.requirement import declared_needs, satisfies
from cudawhy.knowledge.packages import traits_of
from cudawhy.model.snapshot import Snapshot

Moves = Mapping[str, Optional[str]]  # the new version of each distribution; None: it goes
# People write their programs for these, and builds of them are gigabytes.
_FRAMEWORKS = ("torch", "tensorflow", "jax", "paddle", "mxnet")


def is_framework(name: str) -> bool:
    """JAX's is jaxlib: jax and the plugins follow it."""
    traits = traits_of(name)
    return traits.family in _FRAMEWORKS and not traits.same_version_as and name != "jax"


def conflicts(snapshot: Snapshot, moves: Moves) -> set[tuple[str, str]]:
    """Each distribution that stays with one whose move leaves its range."""
    return {
        (asker.name, need.name)
        for asker in snapshot.installed
        if asker.name not in moves
        for need in declared_needs(asker.requires)
        if need.name in moves and not _admits(need.specifier, moves[need.name])
    }


def _admits(specifier: str, version: str | None) -> bool:
    return version is not None and satisfies(version, specifier)


def needed_by(snapshot: Snapshot, names: Iterable[str]) -> set[str]:
    """These, and what they need at any depth."""
    return reached(names, _needs(snapshot))


def dependants(snapshot: Snapshot, names: Iterable[str]) -> set[str]:
    """These, and what needs them at any depth."""
    users: dict[str, set[str]] = {}
    for asker, needs in _needs(snapshot).items():
        for name in needs:
            users.setdefault(name, set()).add(asker)
    return reached(names, users)


def _needs(snapshot: Snapshot) -> dict[str, set[str]]:
    return {one.name: {n.name for n in declared_needs(one.requires)} for one in snapshot.installed}


def reached(start: Iterable[str], edges: Mapping[str, Collection[str]]) -> set[str]:
    """These, and all that the edges lead to."""
    found = set(start)
    waiting = list(found)
    while waiting:
        new = set(edges.get(waiting.pop(), ())) - found
        found |= new
        waiting += new
    return found
