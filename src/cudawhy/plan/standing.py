"""How an environment stands after some changes: what fails in it, and what the rules find."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cudawhy.knowledge.known_issues import bad_pairs
from cudawhy.model.details.stack import Skew
from cudawhy.model.problem import Problem
from cudawhy.model.snapshot import Snapshot
from cudawhy.model.trial import Failed, Trial
from cudawhy.plan.attempt import Attempt
from cudawhy.plan.draft import judge_packages

# Other versions can mend these. The rest are about the GPU, for which only the catalogue can pick.
OF_VERSIONS = (
    "not-gpu",
    "companion-mismatch",
    "numpy-abi",
    "broken-install",
    "conflicting-packages",
)
OF_LIBRARIES = ("library-missing", "library-conflict")


class Standing(NamedTuple):
    attempt: Attempt
    snapshots: Sequence[Snapshot]  # one for each machine
    errors: tuple[Problem, ...]
    # By distribution: what fails for a user, and what worked before and fails now.
    failing: Mapping[str, Failed] = {}
    passed: frozenset[str] = frozenset()  # the members that took every step
    imported: frozenset[str] = frozenset()  # those whose import, at least, passed
    stale: frozenset[str] = frozenset()  # those that were not run since something under them moved

    @property
    def faults(self) -> int:
        return len(self.failing) + len(self.errors)

    def after(
        self,
        ran: set[str],
        trials: Sequence[Trial],
        faults: Sequence[Failed],
        worked: frozenset[str],
    ) -> Standing:
        """`ran` were asked to run, and `worked` passed before anything was changed."""
        tried = {trial.member.distribution for trial in trials}
        failing = {name: failed for name, failed in self.failing.items() if name not in tried}
        culprits = {f.skew.provider for f in faults if f.severity == "error"} - {""}
        for failed in faults:
            # A companion's operators run in its framework's trial, which is then the one to repeat.
            owner = failed.trial.member.distribution
            name = owner if self.snapshots[0].distribution(owner) else failed.skew.member
            # What only warns counts too if it is our doing, or another victim of the same fault.
            is_ours = name in worked or name in self.failing or failed.skew.provider in culprits
            if failed.severity == "error" or (is_ours and not failed.trial.works_after):
                failing.setdefault(name, failed)
        errors = [(t.member.distribution, s.name) for t in trials for s in t.steps if s.error]
        unloaded = {name for name, step in errors if step in ("import", "start")}
        return self._replace(
            failing=failing,
            passed=(self.passed - ran) | (tried - {name for name, _ in errors}),
            imported=(self.imported - ran) | (tried - unloaded),
            stale=(self.stale | ran) - tried,  # a framework that fails takes its members along
        )

    def new_errors(self, start: Standing) -> list[Problem]:
        known = {(error.cause, error.subject) for error in start.errors}
        return [error for error in self.errors if (error.cause, error.subject) not in known]


def errors_in(snapshots: Sequence[Snapshot]) -> tuple[Problem, ...]:
    """Without those about Python's imports, of which a real run is the better judge."""
    found = judge_packages(snapshots[0], (one.machine for one in snapshots)).errors
    return tuple(
        error
        for error in found
        if error.certainty != "possible"
        if not (isinstance(error.detail, Skew) and a_run_can_tell(error.detail))
    )


def a_run_can_tell(skew: Skew) -> bool:
    """A known pair may fail only further on than a first step."""
    return skew.kind != "other" and all(pair.needs != skew.wanted for pair in bad_pairs())


def skew_in(error: Problem, snapshot: Snapshot) -> Skew | None:
    """Its two sides, if other versions could mend it."""
    if isinstance(error.detail, Skew):
        return error.detail
    if error.cause not in OF_VERSIONS or not snapshot.distribution(error.subject):
        return None
    package = snapshot.package(error.subject)
    framework = package.built_for.framework if package and package.built_for else ""
    provider = {"numpy-abi": "numpy", "companion-mismatch": framework}.get(error.cause, "")
    return Skew(error.subject, error.subject, provider, "other", error.code)
