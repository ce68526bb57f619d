"""What might mend a failing import, the likeliest first. The installer picks the exact versions."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import date, timedelta
from functools import partial
from typing import NamedTuple

from cudawhy.formats.requirement import Need, can_agree, declared_needs, parse_need
from cudawhy.knowledge.packages import is_vendor
from cudawhy.model.action import Fix, Install, Remove
from cudawhy.model.details.stack import Skew
from cudawhy.model.installed import Installed
from cudawhy.model.package import canonical_name
from cudawhy.model.snapshot import Snapshot
from cudawhy.model.words import listed
from cudawhy.plan.calendar import Calendar
from cudawhy.plan.cures import cure_for
from cudawhy.plan.draft import Draft
from cudawhy.plan.moves import is_framework, needed_by
from cudawhy.plan.validated import is_plain_requirement
from cudawhy.rules.requirements import range_for_all, unmet_needs

_TO_CATCH_UP = timedelta(days=60)  # how long a consumer takes to follow a provider's change
_OUT_OF_STEP, _A_YEAR = timedelta(days=240), timedelta(days=365)
_STEPS_BACK = (1, 2, 4, 8, 16)
_MOST_SUSPECTS = 3


class Fault(NamedTuple):
    skew: Skew
    known: tuple[Fix, ...] = ()  # the fixes of the known issues that its message matches
    frames: tuple[str, ...] = ()  # the distributions in its traceback, the innermost first
    damaged: tuple[str, ...] = ()  # those of them, and of its sides, that lack files

    @property
    def sides(self) -> set[str]:
        return {self.skew.member, self.skew.asker, self.skew.provider} - {""}


class Candidate(NamedTuple):
    why: str
    install: tuple[Need, ...] = ()
    remove: tuple[str, ...] = ()
    reinstall: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()  # the other side, which the resolver must not move
    as_of: tuple[date | None, ...] = (None,)  # the first that resolves is taken; None is today
    draft: Draft | None = None  # the static plan that it is

    @property
    def names(self) -> set[str]:
        return {*(need.name for need in self.install), *self.remove, *self.reinstall}

    @property
    def moves_framework(self) -> bool:
        if self.draft:
            return any(pick.replaces and is_framework(pick.name) for pick in self.draft.picks)
        return any(is_framework(need.name) for need in self.install)


def of_draft(draft: Draft) -> Candidate | None:
    """None where wheels from an index cannot stand for it in a trial."""
    needs = [parse_need(pick.requirement) for pick in draft.picks]
    is_namesake = any(pick.index_url and "+" not in pick.requirement for pick in draft.picks)
    if not all(needs) or is_namesake or draft.rebuilds or any(p.compiles for p in draft.picks):
        return None
    again = tuple(pick.name for pick in draft.picks if pick.reinstall and not pick.replaces)
    return Candidate("", tuple(filter(None, needs)), draft.removals, again, draft=draft)


def rounds(
    snapshot: Snapshot, faults: Sequence[Fault], calendar: Calendar, static: Candidate | None
) -> Iterator[list[Candidate]]:
    """A round is worked out only when all before it have failed. The framework moves last."""
    each = [_Ideas(snapshot, fault, calendar) for fault in faults]
    kinds: list[Callable[[_Ideas], Iterable[Candidate | None]]] = [
        _Ideas.evident,
        _Ideas.contemporary,
        _Ideas.further,
        *(partial(_Ideas.earlier, series=n) for n in _STEPS_BACK),
        _Ideas.drastic,
    ]
    last: list[Candidate] = []
    for number, kind in enumerate(kinds):
        found = [static] if number == 0 else []
        found += [candidate for ideas in each for candidate in kind(ideas)]
        fit = [one for one in found if one and (one.draft or _is_plain(one))]
        last += [one for one in fit if one.moves_framework]
        yield [one for one in fit if not one.moves_framework]
    yield from ([one] for one in last[:1])  # it costs gigabytes


def _is_plain(candidate: Candidate) -> bool:
    """Metadata and tracebacks are others' text, which must not become an installer's option."""
    return all(map(is_plain_requirement, (*map(str, candidate.install), *candidate.names)))


def _are_rivals(one: Installed, other: Installed) -> bool:
    """A stray `tests` in both makes no rivals."""
    fewer, more = sorted((set(one.modules), set(other.modules)), key=len)
    return bool(fewer) and fewer <= more


class _Ideas:
    def __init__(self, snapshot: Snapshot, fault: Fault, calendar: Calendar):
        self._snapshot, self._fault, self._calendar = snapshot, fault, calendar
        self._member, self._asker, provider = fault.skew[:3]
        others = (name for name in (provider, *fault.frames) if name != self._asker)
        # Where the message names no provider, the traceback has the next best thing.
        self._provider = next(filter(snapshot.distribution, others), "")

    def evident(self) -> Iterator[Candidate | None]:
        """What the files, the known issues and the metadata say outright."""
        yield from self._files()
        yield from (one for one in self._known() if not one.remove)
        yield from self._ranges(self._fault.sides)
        if cure := cure_for(self._snapshot, self._fault.skew):
            yield self._installing(f"{self._asker} needs it", [cure])

    def contemporary(self) -> Iterator[Candidate | None]:
        """Each side as of the other's release; first the one that is out of step with the rest."""
        pairs = [(self._provider, self._asker), (self._asker, self._provider)]
        days, era = self._calendar.of(self._asker, self._provider), self._calendar.era()
        if era:
            pairs.sort(key=lambda pair: -abs(days.get(pair[0], era) - era))
        yield from (self._towards(name, other, with_era=True) for name, other in pairs)
        yield from self._ranges(needed_by(self._snapshot, [self._member]))

    def further(self) -> Iterator[Candidate | None]:
        asker, provider = self._asker, self._provider
        yield self._towards(provider, asker)
        yield self._towards(asker, provider)
        yield self._moving(asker, ">", "its newest release", provider)
        if self._member != asker:
            yield self._towards(self._member, asker, with_era=True)
        yield from (self._towards(name, asker, with_era=True) for name in self._suspects())
        yield self._moving(provider, ">", "its newest release", asker)

    def earlier(self, series: int) -> Iterator[Candidate | None]:
        """All that is left where the index has no dates."""
        for found in map(self._snapshot.distribution, (self._provider, self._asker)):
            if found and not is_framework(found.name):
                version = self._calendar.earlier(found.name, found.version, series)
                need = Need(found.name, specifier=f"=={(version or '').partition('+')[0]}")
                yield Candidate("an earlier release", (need,)) if version else None

    def drastic(self) -> Iterator[Candidate | None]:
        return (one for one in self._known() if one.remove)

    def _files(self) -> Iterator[Candidate]:
        for name in self._fault.damaged:
            yield Candidate("some of its files are gone", reinstall=(name,))
        sides = map(self._snapshot.distribution, sorted(self._fault.sides))
        for one in (one for one in sides if one and not is_vendor(one.name)):
            rivals = [other for other in self._snapshot.installed if _are_rivals(one, other)]
            for winner in sorted(rivals, key=lambda r: not self._is_for_gpu(r.name)):
                losers = tuple(rival.name for rival in rivals if rival is not winner)
                if losers and not any(map(self._is_for_gpu, losers)):
                    why = f"it shares its files with {listed(losers)}"
                    yield Candidate(why, remove=losers, reinstall=(winner.name,))
                    yield Candidate(why, reinstall=(winner.name,))

    def _is_for_gpu(self, name: str) -> bool:
        package = self._snapshot.package(name)
        return bool(package and package.has_cuda)

    def _known(self) -> Iterator[Candidate]:
        for fix in self._fault.known:
            installs = [action for action in fix.actions if isinstance(action, Install)]
            removals = [action for action in fix.actions if isinstance(action, Remove)]
            texts = [text for install in installs for text in install.requirements]
            needs = [need for need in map(parse_need, texts) if need]
            is_whole = len(installs) + len(removals) == len(fix.actions) and len(needs) == len(
                texts
            )
            if fix.actions and is_whole and all({*one.flags} <= {"--upgrade"} for one in installs):
                gone = tuple(canonical_name(name) for one in removals for name in one.names)
                yield self._installing("a known issue's fix", needs)._replace(remove=gone)

    def _ranges(self, names: Collection[str]) -> Iterator[Candidate | None]:
        """Either the providers go into the declared ranges, or the one that declares them moves."""
        unmet: dict[str, list[Need]] = {}
        for asker, need in unmet_needs(self._snapshot):
            if {asker.name, need.name}.intersection(names) and not need.url:
                unmet.setdefault(asker.name, []).append(need._replace(marker=""))
        for name, needs in unmet.items():
            yield self._installing(f"{name} requires it", needs, name)
            present = [need for need in needs if self._snapshot.distribution(need.name)]
            for need in present[:1]:
                sign, keep = ">" if self._is_past(need) else "<", [one.name for one in present]
                day = self._latest(self._calendar.of_some(keep).values(), name)
                as_of = (day + _TO_CATCH_UP, None) if day else (None,)
                yield self._moving(
                    name, sign, f"it accepts {listed(keep, most=3)}", *keep, as_of=as_of
                )

    def _is_past(self, need: Need) -> bool:
        """Whether the installed release is above the range."""
        found = self._snapshot.distribution(need.name)
        above = f">={found.version.partition('+')[0]}" if found else ""
        return bool(found) and not can_agree([need.specifier, above])

    def _installing(self, why: str, needs: Sequence[Need], asker: str = "") -> Candidate:
        """The newest in a range is the shortest way down, but may be years too far up."""
        narrowed = tuple(map(self._narrowed, needs))
        if any(map(self._is_past, needs)):
            return Candidate(why, narrowed)
        day = self._latest(self._calendar.of_some([asker or self._asker]).values())
        return Candidate(why, narrowed, as_of=(day, None) if day else (None,))

    def _latest(self, days: Iterable[date], without: str = "") -> date | None:
        return max(filter(None, (*days, self._calendar.era(without))), default=None)

    def _towards(self, name: str, other: str, with_era: bool = False) -> Candidate | None:
        """`name` as it was when `other` came out, or most of the stack if that is later."""
        days = self._calendar.of(name, other)
        own, day = days.get(name), days.get(other)
        era = self._calendar.era(name) if with_era else None
        if own and era and era > (day or date.min) and abs(era - own) > _OUT_OF_STEP:
            day = era
        if not own or not day:
            return None
        if name == self._asker and own < day:
            day += _TO_CATCH_UP
        # The release of that day may have no wheel for this Python, or suit nobody else.
        later = (day + years * _A_YEAR for years in range(2 if with_era else 4))
        as_of = tuple(one for one in later if own < day or one < own)
        why = f"of the same time as {other if other in days else 'the rest'}"
        return self._moving(name, ">" if own < day else "<", why, other, as_of=as_of)

    def _moving(
        self, name: str, sign: str, why: str, *keep: str, as_of: tuple[date | None, ...] = (None,)
    ) -> Candidate | None:
        found = self._snapshot.distribution(name)
        if not found or not found.version:
            return None
        need = Need(name, specifier=sign + found.version.partition("+")[0])
        return Candidate(why, (self._narrowed(need),), keep=keep, as_of=as_of)

    def _narrowed(self, need: Need) -> Need:
        """To what suits everyone, if anything does."""
        return need._replace(specifier=(range_for_all(self._snapshot, need) or need).specifier)

    def _suspects(self) -> list[str]:
        """Others in the traceback, and the asker's requirements that are furthest from its time."""
        asker = self._snapshot.distribution(self._asker)
        needs = (need.name for need in declared_needs(asker.requires if asker else ()))
        days = self._calendar.of_some((self._asker, *(n for n in needs if not is_vendor(n))))
        own = days.get(self._asker)
        far = [name for name in days if own and abs(days[name] - own) > _A_YEAR]
        far.sort(key=days.__getitem__)
        ends = (*far[::-1][:_MOST_SUSPECTS], *far[:_MOST_SUSPECTS])
        names = dict.fromkeys((*self._fault.frames[:_MOST_SUSPECTS], *ends))
        return [name for name in names if name not in (self._asker, self._provider, self._member)]
