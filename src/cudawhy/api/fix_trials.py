"""Turns a candidate into exact versions, and finds out what they do in an overlay."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from datetime import date
from typing import Any, NamedTuple

from cudawhy.api.verify import Run, run_members
from cudawhy.apply.conda import conda_owners
from cudawhy.apply.installed import distributions
from cudawhy.apply.installer import Arrival, Job
from cudawhy.apply.overlay import Overlay
from cudawhy.apply.preloads import Preloader
from cudawhy.apply.process import Failure, Runner
from cudawhy.apply.target import Target
from cudawhy.apply.trial_installer import TrialInstaller
from cudawhy.diagnose.judgement import judge
from cudawhy.logs.episodes import read_episodes
from cudawhy.model.action import Fix
from cudawhy.model.codec import decode, encode
from cudawhy.model.details.packages import Known
from cudawhy.model.details.stack import Skew
from cudawhy.model.snapshot import Snapshot
from cudawhy.model.words import listed
from cudawhy.plan.attempt import Attempt
from cudawhy.plan.candidates import Candidate, Fault
from cudawhy.plan.installs import index_options
from cudawhy.plan.moves import conflicts, is_framework
from cudawhy.remedy.advice import fixes_of
from cudawhy.remedy.situation import Situation
from cudawhy.rules.place import place_of
from cudawhy.sources.live import observe_live
from cudawhy.sources.log import read_text

_RIPPLES = 2  # how often the dependants of what moved may follow it


class Staged(NamedTuple):
    """The overlay, with an attempt in it."""

    twin: Snapshot  # as it is
    foreseen: tuple[Snapshot, ...]  # as the real environment would be, on each machine


class Workshop:
    def __init__(
        self, snapshots: Sequence[Snapshot], target: Target, overlay: Overlay, bytecode: str
    ):
        self._snapshots, self._real = snapshots, snapshots[0]
        self._overlay, self._bytecode = overlay, bytecode
        project = self._real.interpreter.project if self._real.interpreter else None
        self._prefer_uv = bool(project) or place_of(self._real).owner == "uv"
        self._installer = TrialInstaller(target, overlay, self._prefer_uv, project)
        self.releases = self._installer.releases
        present = distributions(target.sites)
        # A wheel in a trial proves nothing of conda's build, and no release is the user's own.
        own = (one.name for one in self._real.installed if not one.from_index)
        self._fixed = dict.fromkeys(own, "did not come from an index")
        self._fixed.update(dict.fromkeys(conda_owners(present, target.prefix), "is conda's"))
        self._pages: dict[str, None] = {}

    def resolve(self, earlier: Attempt, candidate: Candidate, now: Snapshot) -> Attempt:
        """`now` is the environment after `earlier`. Raises Failure."""
        self._refuse_fixed(candidate.names)
        self._overlay.show()
        picks = candidate.draft.picks if candidate.draft else ()
        self._pages.update(dict.fromkeys(page for _, page in index_options(picks, by_page=True)))
        *others, last = candidate.as_of
        for day in others:
            try:
                return self._with_dependants(earlier, candidate, now, day)
            except Failure:
                continue
        return self._with_dependants(earlier, candidate, now, last)

    def _with_dependants(
        self, earlier: Attempt, candidate: Candidate, now: Snapshot, day: date | None
    ) -> Attempt:
        """Installers look only at what they are asked for, and would leave its users behind."""
        wanted = earlier.requirements_with(candidate)
        held = self._held(candidate, now)
        if day and earlier.picks and candidate.install:  # which may be later than the day
            free = [pin for pin in held if pin.partition("==")[0] not in earlier.versions]
            then = self._installer.resolve(list(map(str, candidate.install)), free, day, ())
            wanted += [one.pin for one in then if one.name in candidate.names]
            day = None

        def resolved(requirements: Sequence[str]) -> Attempt:
            pages = list(self._pages)
            found = self._installer.resolve(requirements, held, day, pages) if requirements else []
            attempt = earlier.followed_by(candidate, {a.name: a.version for a in found}, self._real)
            self._refuse_fixed(attempt.moves)
            if not candidate.moves_framework:  # an old pip takes no constraints
                self._refuse_frameworks(attempt, earlier)
            return attempt

        attempt = resolved(wanted)
        users: set[str] = set()
        for _ in range(_RIPPLES):
            clashes = conflicts(self._real, attempt.moves)
            left = {user for user, name in clashes if name in attempt.versions}
            if left <= users:
                break
            users |= left
            try:
                attempt = resolved([*sorted(users), *wanted])
            except Failure:
                break
        return attempt

    def _held(self, candidate: Candidate, now: Snapshot) -> list[str]:
        return [
            f"{one.name}=={one.version}"
            for one in now.installed
            if one.version[:1].isdigit() and one.name not in candidate.names
            if one.name in candidate.keep
            or one.name in self._fixed
            or (is_framework(one.name) and not candidate.moves_framework)
        ]

    def _refuse_fixed(self, names: Collection[str]) -> None:
        for name in sorted(self._fixed.keys() & names):
            raise Failure(f"{name} {self._fixed[name]}, so no wheel may replace it")

    def _refuse_frameworks(self, attempt: Attempt, earlier: Attempt) -> None:
        replaced = {pick.name for pick in attempt.picks if pick.replaces}
        if moved := list(filter(is_framework, replaced & attempt.changed_since(earlier))):
            raise Failure(f"the installer would replace {listed(moved)} too")

    def stage(self, attempt: Attempt) -> Staged:
        """Raises Failure."""
        arrivals = [
            Arrival(p.name, attempt.versions[p.name], url=_url(p.requirement))
            for p in attempt.picks
        ]
        self._overlay.show(self._installer.stage(arrivals, list(self._pages)), attempt.removals)
        if attempt.preloads:
            job = Job(self._overlay.twin, Runner(), self._overlay.work)
            preloader = Preloader(job, attempt.preloads)
            self._overlay.adopt(preloader.fetch(self._prefer_uv))
            preloader.write(self._observe())
        twin = self._observe()
        moved = decode(Snapshot, self._as_real(encode(twin)))
        kept = moved._replace(interpreter=self._real.interpreter)
        return Staged(twin, tuple(kept._replace(machine=one.machine) for one in self._snapshots))

    def _observe(self) -> Snapshot:
        twin = observe_live(self._overlay.python, use_cache=False, read_machine=False)
        return twin._replace(machine=self._real.machine)

    def _as_real(self, data: Any) -> Any:
        if isinstance(data, dict):
            return {key: self._as_real(value) for key, value in data.items()}
        if isinstance(data, list):
            return list(map(self._as_real, data))
        return self._overlay.as_real(data) if isinstance(data, str) else data

    def run(self, staged: Staged, only: Collection[str]) -> Run:
        if not only:  # which would mean all
            return Run(staged.twin.machine)
        return run_members(staged.twin, only, bytecode=self._bytecode)

    def as_real(self, text: str) -> str:
        return self._overlay.as_real(text)

    def fault(self, skew: Skew, error: str, involved: Sequence[str]) -> Fault:
        """With what the known issues add, and the files that the overlay now shows."""
        fault = Fault(skew, tuple(_known_fixes(error)), tuple(reversed(involved)))
        suspects = dict.fromkeys((skew.provider, skew.asker, *fault.frames, skew.member))
        return fault._replace(damaged=tuple(filter(self._overlay.lacks_files, suspects)))


def _url(requirement: str) -> str | None:
    return requirement.partition(" @ ")[2] or None


def _known_fixes(error: str) -> Iterator[Fix]:
    for judged in map(judge, read_episodes(read_text(error), "") if error.strip() else ()):
        for found in judged.problems:
            if isinstance(found.detail, Known):
                yield from fixes_of(found, Situation.of(judged.snapshot))
