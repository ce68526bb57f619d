"""Searches for the fewest and smallest moves after which the failing imports pass."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cudawhy.api.fix_trials import Staged, Workshop
from cudawhy.apply.process import Failure, Say
from cudawhy.formats.requirement import parse_need
from cudawhy.knowledge.packages import is_vendor
from cudawhy.model.words import listed
from cudawhy.plan.attempt import Attempt
from cudawhy.plan.calendar import Calendar
from cudawhy.plan.candidates import Candidate, Fault, of_draft, rounds
from cudawhy.plan.moves import conflicts, dependants, is_framework
from cudawhy.plan.repair import plan_repair
from cudawhy.plan.standing import OF_LIBRARIES, OF_VERSIONS, Standing, errors_in, skew_in
from cudawhy.remedy.situation import Situation
from cudawhy.report.summaries import summary_of
from cudawhy.report.trial import doing, last_line
from cudawhy.watch.trial.members import members_of

MOST_TRIALS, MOST_SECONDS = 16, 300
_FAULTS_AT_ONCE = 3


class Tried(NamedTuple):
    change: str
    outcome: str  # works, helps, fails, breaks or unavailable
    detail: str = ""


class _Branch:
    """A standing and what is left to try from it. The one with the lowest rank goes next."""

    def __init__(self, standing: Standing, attempts: Iterator[Attempt], rank: int):
        self.standing, self.attempts, self.rank = standing, attempts, rank


class Search:
    def __init__(self, start: Standing, workshop: Workshop, say: Say):
        self._start, self._workshop, self._say = start, workshop, say
        self._deadline = time.monotonic() + MOST_SECONDS
        self._seen: set[object] = {start.attempt.identity}
        self.best, self.trials = start, 0
        self.tried: list[Tried] = []
        self._static: object = None  # the identity of the plan that plain `fix` makes
        self.has_run_static = False

    @property
    def is_spent(self) -> bool:
        return self.trials >= MOST_TRIALS or time.monotonic() > self._deadline

    def run(self) -> None:
        branches = [self._branch(self._start, 0)]
        while branches and self.best.faults and not self.is_spent:
            branch = min(branches, key=lambda one: one.rank)
            attempt = next(branch.attempts, None)
            if attempt is None:
                branches.remove(branch)
                if branch.standing is self.best and not self.best.failing:
                    return
                continue
            branch.rank += 1
            if after := self._try(branch.standing, attempt):
                is_gain = after is self.best
                if not after.faults:
                    self._without_detour(branch.standing)
                    return
                branches.append(self._branch(after, branch.rank + (-4 if is_gain else 1)))

    def _without_detour(self, before: Standing) -> None:
        """Earlier moves that mended no import may be needless after the last one."""
        start, whole = self._start, self.best.attempt
        if before is start or not start.failing.keys() <= before.failing.keys():
            return
        last = [pick for pick in whole.picks if pick.name in whole.changed_since(before.attempt)]
        needs = tuple(filter(None, (parse_need(pick.requirement) for pick in last)))
        alone = self._resolve(start, Candidate(last[0].why, needs)) if last else None
        if alone and len(alone.moves) < len(whole.moves) and alone.identity not in self._seen:
            after = self._try(start, alone)
            self.best = after if after and not after.faults else self.best

    def _branch(self, standing: Standing, rank: int) -> _Branch:
        """The overlay must still show it."""
        now = standing.snapshots[0]
        failures = (f for name, f in standing.failing.items() if name not in standing.stale)
        nearest = sorted(failures, key=lambda failed: len(failed.involved))
        found = [(failed.skew, failed.error, failed.involved) for failed in nearest]
        found += [(skew, "", ()) for error in standing.errors if (skew := skew_in(error, now))]
        faults: dict[tuple[str, str], Fault] = {}
        for skew, error, involved in found:
            if (skew.asker, skew.provider) not in faults and len(faults) < _FAULTS_AT_ONCE:
                faults[skew.asker, skew.provider] = self._workshop.fault(skew, error, involved)
        return _Branch(standing, self._attempts(standing, list(faults.values())), rank)

    def _attempts(self, standing: Standing, faults: Sequence[Fault]) -> Iterator[Attempt]:
        now = standing.snapshots[0]
        static = _static_plan(standing)
        # What the GPU needs is not a matter of search, and decides what the rest must go with.
        is_for_gpu = any(error.cause not in OF_VERSIONS for error in standing.errors)
        first = [[static]] if static and is_for_gpu else []
        later = rounds(
            now, faults, Calendar(now, self._workshop.releases), None if first else static
        )
        for candidates in (one for some in (first, later) for one in some):
            resolved = (self._resolve(standing, candidate) for candidate in candidates)
            costs = [(self._cost(one, standing, faults), one) for one in resolved if one]
            for _, attempt in sorted(costs, key=lambda pair: pair[0]):
                if attempt.identity not in self._seen:
                    self._seen.add(attempt.identity)
                    yield attempt
            if self.is_spent:
                return

    def _resolve(self, standing: Standing, candidate: Candidate) -> Attempt | None:
        asked = (standing.attempt.identity, candidate._replace(why="", draft=None))
        if asked in self._seen or self.is_spent:
            return None
        self._seen.add(asked)
        try:
            attempt = self._workshop.resolve(standing.attempt, candidate, standing.snapshots[0])
        except Failure as failure:
            change = listed(
                [*map(str, candidate.install), *candidate.reinstall, *candidate.remove], most=4
            )
            if change not in (one.change for one in self.tried):  # as it is for another day
                self.tried.append(Tried(change, "unavailable", str(failure)))
            return None
        if candidate.draft and standing is self._start:
            self._static = attempt.identity
        return attempt

    def _cost(
        self, attempt: Attempt, earlier: Standing, faults: Sequence[Fault]
    ) -> tuple[int, ...]:
        changed = attempt.changed_since(earlier.attempt)
        missed = sum(not changed & {*fault.sides, *fault.frames} for fault in faults)
        clashes = conflicts(self._start.snapshots[0], attempt.moves)
        moves = [name for name in attempt.versions if not is_vendor(name)]
        return len(clashes), missed, len(moves)

    def _try(self, before: Standing, attempt: Attempt) -> Standing | None:
        """What it leads to, if that is worth going on from."""
        self.trials += 1
        self._say(f"Trial {self.trials} of at most {MOST_TRIALS}: {attempt}")
        try:
            after = self._judged(before, attempt, self._workshop.stage(attempt))
        except Failure as failure:
            self._note(attempt, "unavailable", str(failure))
            return None
        self.has_run_static |= attempt.identity == self._static
        if _swaps_framework_in_vain(after, before):
            self._note(attempt, "fails", _what_is_left(after))
            return None
        new, harmed = after.new_errors(self._start), self._harmed(after)
        if new:
            self._note(attempt, "breaks", summary_of(new[0], Situation.of(after.snapshots[0])))
            return after if all(e.cause in (*OF_VERSIONS, *OF_LIBRARIES) for e in new) else None
        if harmed:
            self._note(attempt, "breaks", _how_it_fails(after, min(harmed)))
            return after
        if not _is_gain(after, before):
            self._note(attempt, "fails", _what_is_left(after))
            return after if _skews(after) != _skews(before) else None
        self._note(attempt, "helps" if after.faults else "works", _what_is_left(after))
        if before is self.best or after.faults < self.best.faults:
            self.best = after
        return after

    def _judged(self, before: Standing, attempt: Attempt, staged: Staged) -> Standing:
        """The rules first, then what failed, and only if that helps, what else could be hurt."""
        now, changed = staged.foreseen[0], attempt.changed_since(before.attempt)
        members = {member.distribution for member in members_of(now)}
        # A package may use another that it does not declare, as transformers uses torchao.
        has_member = any(
            one.role == "used" and one.name in changed
            for one in (*now.installed, *before.snapshots[0].installed)
        )
        affected = members if has_member else members & dependants(now, changed)
        errors = errors_in(staged.foreseen)
        if any(not fix.actions or fix.actions[0] not in attempt.preloads for fix in attempt.fixes):
            errors = tuple(e for e in errors if e.cause not in OF_LIBRARIES)  # the user's steps
        failing = {name: f for name, f in before.failing.items() if now.distribution(name)}
        after = before._replace(
            attempt=attempt, snapshots=staged.foreseen, errors=errors, failing=failing
        )
        after = after._replace(stale=frozenset((before.stale & members) | affected | set(failing)))
        if after.new_errors(self._start):
            return after
        after = self._ran(after, staged, set(failing))
        if _is_gain(after, before) and not self._harmed(after):
            after = self._ran(after, staged, set(after.stale) & members)
            after = self._with_outsiders(after, staged, members)
        return after

    def _harmed(self, after: Standing) -> set[str]:
        """What fails now and did not before. Packages outside the stack were not run then."""
        is_outside = {one.name: not one.role for one in self._start.snapshots[0].installed}
        new = after.failing.keys() - self._start.failing.keys()
        return {name for name in new if name in self._start.passed or is_outside.get(name)}

    def _with_outsiders(self, after: Standing, staged: Staged, members: set[str]) -> Standing:
        """Runs the other packages whose declared ranges the moves leave."""
        moves = after.attempt.moves
        askers = {asker for asker, _ in conflicts(self._start.snapshots[0], moves)} - members
        faults = self._workshop.run(staged, askers).faults
        ours = {failed.skew.member: failed for failed in faults if failed.skew.provider in moves}
        return after._replace(failing={**after.failing, **ours})

    def _ran(self, standing: Standing, staged: Staged, names: set[str]) -> Standing:
        run = self._workshop.run(staged, names)
        after = standing.after(names, run.trials, run.faults, self._start.passed)
        unproven = (names & self._start.passed) - after.passed - after.stale - after.failing.keys()
        for unknown in (one for one in run.unknowns if one.decisive or unproven):
            raise Failure(f"the trial did not show {unknown.what}: {unknown.why}")
        return after

    def _note(self, attempt: Attempt, outcome: str, detail: str) -> None:
        detail = self._workshop.as_real(detail)
        self.tried.append(Tried(str(attempt), outcome, detail))
        self._say(f"  {outcome}{': ' if detail else ''}{detail}")


def _static_plan(standing: Standing) -> Candidate | None:
    try:
        repair = plan_repair(standing.snapshots)
    except Exception:  # `check` reports that, and the other candidates stand without it
        return None
    return of_draft(repair.end) if repair and not repair.other_python else None


def _is_gain(after: Standing, before: Standing) -> bool:
    """A framework that imports at last may bring its members' own failures to light."""
    is_mended = bool(
        (before.failing.keys() - after.failing.keys())
        & (after.imported | set(after.attempt.removals))
    )
    is_unmasked = is_mended and after.failing.keys() <= before.failing.keys() | before.stale
    return after.faults < before.faults or is_unmasked


def _swaps_framework_in_vain(after: Standing, before: Standing) -> bool:
    """Unless the rules ask for another build, only a whole repair is worth that."""
    moved = after.attempt.changed_since(before.attempt)
    is_swapped = any(
        p.replaces and p.name in moved and is_framework(p.name) for p in after.attempt.picks
    )
    return is_swapped and bool(after.faults) and len(after.errors) >= len(before.errors)


def _skews(standing: Standing) -> set[object]:
    """Who fails on whom. The same two failing on another name is no step forward."""
    return {failed.skew[:3] for failed in standing.failing.values()}


def _how_it_fails(standing: Standing, name: str) -> str:
    step = standing.failing[name].step
    return f"{doing(step)} failed: {last_line(step)}"


def _what_is_left(standing: Standing) -> str:
    if standing.failing:
        return _how_it_fails(standing, next(iter(standing.failing)))
    situation = Situation.of(standing.snapshots[0])
    return summary_of(standing.errors[0], situation) if standing.errors else ""
