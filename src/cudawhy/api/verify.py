"""Goes beyond prediction: runs each member of the stack, and explains whatever fails."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import NamedTuple

from cudawhy.api.verify_findings import with_failures, without_disproved
from cudawhy.apply.process import Say, silent
from cudawhy.diagnose.runner import rank
from cudawhy.diagnose.trials import sift, without_unsuited
from cudawhy.diagnose.verdict import Policy
from cudawhy.knowledge.packages import traits_of
from cudawhy.model.evidence import Unknown
from cudawhy.model.machine import Machine
from cudawhy.model.report import Report, Verdict
from cudawhy.model.snapshot import Snapshot
from cudawhy.model.trial import Failed, Trial
from cudawhy.model.words import counted, listed
from cudawhy.report.trial import is_gpu_kernel, steps_of, trial_json, trial_tables, what_ran
from cudawhy.sources.driver_deadline import driver_seconds
from cudawhy.sources.live import local_machine
from cudawhy.watch.trial.members import members_of
from cudawhy.watch.trial.running import DEADLINE_SECONDS, run_trials

_IGNORING = "This environment has no other error"


class Run(NamedTuple):
    machine: Machine  # the real one
    trials: tuple[Trial, ...] = ()
    faults: tuple[Failed, ...] = ()  # of any severity
    unknowns: tuple[Unknown, ...] = ()


def run_members(
    snapshot: Snapshot,
    only: Collection[str] = (),
    say: Say = silent,
    seconds: float = DEADLINE_SECONDS,
    bytecode: str | None = None,
) -> Run:
    """`only` names distributions. Runs that share the folder `bytecode` compile each file once."""
    if not snapshot.interpreter:
        return Run(snapshot.machine)
    seconds += driver_seconds() or 0
    machine = local_machine() if snapshot.machine.host is None else snapshot.machine
    has_gpu, members = bool(machine.gpus), members_of(snapshot, only)
    trials = tuple(
        _without_expected(without_unsuited(trial, snapshot), has_gpu and _has_cuda(trial, snapshot))
        for trial in run_trials(snapshot, members, has_gpu, seconds, say, bytecode or "")
    )
    sifted = list(sift(trials, snapshot, has_gpu, seconds))
    faults = tuple(one for one in sifted if isinstance(one, Failed))
    unknowns = tuple(dict.fromkeys(one for one in sifted if isinstance(one, Unknown)))
    return Run(machine, trials, faults, unknowns)


def verified(report: Report, snapshot: Snapshot, run: Run, policy: Policy | None = None) -> Report:
    """`report` with what really happened on this machine, whatever machine it assumed."""
    if not snapshot.interpreter:
        return report
    policy = policy or Policy()
    here = snapshot._replace(machine=run.machine) if run.machine.gpus else snapshot
    standing = without_disproved(report.findings, run.trials, snapshot)
    findings = with_failures(standing, run.faults, snapshot, here)
    kept = [f for f in findings if f.code not in policy.ignore and f.cause not in policy.ignore]
    is_assumed = snapshot.machine.host is None
    joined = report._replace(
        findings=rank(kept),
        unknowns=(*report.unknowns, *run.unknowns),
        tables=(*report.tables, *trial_tables(run.trials, is_assumed)),
        fields={**report.fields, "verify": trial_json(run.trials, run.faults)},
    )
    failing = ("error", "warning") if policy.fail_on_warning else ("error",)
    faults = [found for found in joined.findings if found.severity in failing]
    if seen := [found for found in faults if found not in report.findings]:
        # With no GPU here, that comes first, and is no reason for an import to fail.
        headline = f"This environment failed when it was run. {seen[0].summary}"
        is_first = faults[0] is seen[0] or report.verdict != "broken"
        is_new = all(found.summary != faults[0].summary for found in report.findings)
        joined = joined._replace(plan_is_aside=report.plan_is_aside or is_new)
        return _judged(joined, "broken", headline if is_first else faults[0].summary)
    if len(standing) < len(report.findings):
        joined = _after_withdrawal(joined, any(f.certainty != "possible" for f in faults))
    if len(kept) < len(findings) and joined.verdict == "ok":
        joined = joined._replace(headline=_IGNORING)
    return _concluded(joined, run, snapshot)


def _after_withdrawal(report: Report, is_broken: bool) -> Report:
    if is_broken:
        return _judged(report, "broken", report.findings[0].summary)
    if any(unknown.decisive for unknown in report.unknowns):
        headline = "Too little is known to say whether this will use the GPU."
        return _judged(report._replace(plan=None), "undecided", headline)
    return _judged(report._replace(plan=None), "ok", "This environment should run on the GPU")


def _concluded(report: Report, run: Run, snapshot: Snapshot) -> Report:
    """Where nothing failed. A small trial cannot overrule an error, which may lie beyond it."""
    if report.verdict == "broken":
        return report
    if slow := [unknown for unknown in run.unknowns if unknown.decisive]:
        headline = f"Nothing failed, but the trial did not show {slow[0].what}: {slow[0].why}."
        return _judged(report, "undecided", headline) if report.verdict == "ok" else report
    with_cuda = [t for t in run.trials if t.member.has_kernels and _has_cuda(t, snapshot)]
    all_ran = with_cuda and all(any(map(is_gpu_kernel, trial.steps)) for trial in with_cuda)
    steps = steps_of(run.trials)
    warnings = sum(found.severity == "warning" for found in report.findings)
    tally = f" ({counted(warnings, 'warning')})" if warnings else ""
    if all_ran and snapshot.machine.host is not None:
        names = listed(trial.member.module for trial in with_cuda)
        # The driver was only slow, then.
        kept = (f for f in report.findings if (f.code, f.certainty) != ("driver-hangs", "possible"))
        ran = f"kernels of {names} ran, and {what_ran(steps)}"
        is_ignoring = report.headline.startswith(_IGNORING)
        claim = _IGNORING if is_ignoring else "This environment runs on the GPU"
        headline = f"{claim}{tally}: {ran}."
        return _judged(report._replace(findings=tuple(kept)), "ok", headline)
    rest = "" if any(map(is_gpu_kernel, steps)) else "; no kernel ran on a GPU"
    claim = re.split(r" \(|\.", report.headline)[0]  # what follows says that nothing was run
    return (
        report._replace(headline=f"{claim}{tally}: {what_ran(steps)}{rest}.") if steps else report
    )


def _judged(report: Report, verdict: Verdict, headline: str) -> Report:
    return report._replace(verdict=verdict, headline=headline)


def _has_cuda(trial: Trial, snapshot: Snapshot) -> bool:
    parts = (one for one in snapshot.packages if traits_of(one.name).family == trial.member.module)
    builds = [package.has_cuda for package in parts]
    return any(builds) or False not in builds


def _without_expected(trial: Trial, needs_gpu: bool) -> Trial:
    """Finding no GPU is no news where there is none, or in a CPU build: the rules cover both."""
    steps = trial.steps
    kept = (s for s in steps if s.name != "devices" or (s.error and (needs_gpu or s.timed_out)))
    return trial._replace(steps=tuple(kept))
