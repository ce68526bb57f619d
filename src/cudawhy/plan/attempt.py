"""Exact changes to an environment: what one trial tries, and what a proven plan holds."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from cudawhy.formats.requirement import Need, parse_need
from cudawhy.model.action import Fix
from cudawhy.model.plan import Pick, Preload
from cudawhy.model.snapshot import Snapshot
from cudawhy.model.words import listed
from cudawhy.plan.candidates import Candidate
from cudawhy.plan.moves import Moves


class Attempt(NamedTuple):
    versions: Mapping[str, str] = {}  # of all that arrives, with the local part
    picks: tuple[Pick, ...] = ()  # the same, for a plan
    removals: tuple[str, ...] = ()
    fixes: tuple[Fix, ...] = ()  # those of the static plans in it

    @property
    def moves(self) -> Moves:
        return {**dict.fromkeys(self.removals), **self.versions}

    @property
    def preloads(self) -> list[Preload]:
        return [one for fix in self.fixes for one in fix.actions if isinstance(one, Preload)]

    @property
    def identity(self) -> object:
        return frozenset(self.moves.items()), frozenset(self.preloads)

    def changed_since(self, earlier: Attempt) -> set[str]:
        moved = {name for name, _ in self.moves.items() ^ earlier.moves.items()}
        return moved | {one.package for one in self.preloads if one not in earlier.preloads}

    def __str__(self) -> str:
        parts = [f"{name} {version}" for name, version in self.versions.items()]
        parts += [f"no {name}" for name in self.removals]
        parts += [f"{one.package}'s libraries preloaded" for one in self.preloads]
        return listed(parts, most=4)

    def requirements_with(self, candidate: Candidate) -> list[str]:
        """Earlier moves stay exactly as they were tried, unless the candidate takes them up."""
        earlier = (pick.requirement for pick in self.picks if pick.name not in candidate.names)
        return [*earlier, *map(str, candidate.install)]

    def followed_by(
        self, candidate: Candidate, versions: Mapping[str, str], real: Snapshot
    ) -> Attempt:
        """`versions` are what the installer makes of `requirements_with(candidate)`."""
        again = {*candidate.reinstall, *(pick.name for pick in self.picks if pick.reinstall)}
        again -= {*candidate.remove, *versions}
        same = {one.name: one.version for one in real.installed if one.name in again}
        asked = {need.name: need for need in candidate.install}
        ordered = sorted({**same, **versions}.items(), key=lambda item: item[0] not in asked)
        planned = {
            p.name: p for p in (*self.picks, *(candidate.draft.picks if candidate.draft else ()))
        }
        picks = tuple(
            _pick(name, version, asked.get(name), planned.get(name), real)._replace(
                why=_why(name, candidate, planned.get(name), asked)
            )
            for name, version in ordered
        )
        gone = dict.fromkeys((*self.removals, *candidate.remove))
        removals = tuple(name for name in gone if name not in versions and real.distribution(name))
        fixes = (*self.fixes, *(candidate.draft.fixes if candidate.draft else ()))
        return Attempt(dict(ordered), picks, removals, tuple(dict.fromkeys(fixes)))


def _pick(name: str, version: str, need: Need | None, planned: Pick | None, real: Snapshot) -> Pick:
    old, public = real.distribution(name), version.partition("+")[0]
    is_again = bool(old and old.version == version)
    replaces = old.label if old and not is_again else None
    exact = parse_need(planned.requirement) if planned and planned.version == public else None
    if planned and exact and (exact.pin or exact.url):  # it knows the build and its index
        return planned._replace(reinstall=planned.reinstall or is_again, replaces=replaces)
    requirement = str(Need(name, need.extras if need else (), f"=={version}"))
    return Pick(name, public, None, requirement, reinstall=is_again, replaces=replaces)


def _why(name: str, candidate: Candidate, planned: Pick | None, asked: Iterable[str]) -> str:
    if name in candidate.names and not candidate.draft:
        return candidate.why
    return planned.why if planned else f"to go with {listed(asked, most=2)}"
