"""`fix --verify`: the report on a real run, with the plan that the search has proven."""

from __future__ import annotations

from collections.abc import Sequence

from cudawhy.api.check import judge
from cudawhy.api.fix_search import MOST_SECONDS, MOST_TRIALS, Search, Tried
from cudawhy.api.fix_trials import Workshop
from cudawhy.api.verify import Run, run_members, verified
from cudawhy.apply.overlay import overlay_of
from cudawhy.apply.process import Failure, Say
from cudawhy.apply.target import read_target
from cudawhy.model.finding import Finding
from cudawhy.model.plan import Plan
from cudawhy.model.report import Report, Table
from cudawhy.model.snapshot import Snapshot
from cudawhy.model.words import counted, listed
from cudawhy.plan.attempt import Attempt
from cudawhy.plan.draft import Draft
from cudawhy.plan.fit import Setting, distinct
from cudawhy.plan.moves import conflicts
from cudawhy.plan.repair import Repair, python_of
from cudawhy.plan.standing import Standing, errors_in, skew_in
from cudawhy.remedy.dialects.owners import plan_of
from cudawhy.remedy.planned import plan_words
from cudawhy.rules.place import place_of
from cudawhy.watch.trial.members import members_of

_LONGEST_DETAIL = 160


def really_checked(snapshots: Sequence[Snapshot], say: Say, bytecode: str) -> tuple[Report, Run]:
    say("Importing the packages")
    run = run_members(snapshots[0], bytecode=bytecode)
    # Which libraries were mapped is for `check --verify` to show.
    run = run._replace(trials=tuple(trial._replace(mapped=()) for trial in run.trials))
    return verified(judge(snapshots), snapshots[0], run), run


def proven(snapshots: Sequence[Snapshot], say: Say, bytecode: str) -> Report:
    """A fault that no import shows keeps the static plan. `bytecode` is a folder for all runs."""
    here = snapshots[0]
    report, run = really_checked(snapshots, say, bytecode)
    members = {member.distribution for member in members_of(here)}
    start = Standing(Attempt(), snapshots, errors_in(snapshots))
    start = start.after(members, run.trials, run.faults, frozenset())
    if not here.interpreter or not (start.failing or any(skew_in(e, here) for e in start.errors)):
        return report
    if here.interpreter.externally_managed:
        return _unproven(report, "The system manages this Python, so nothing was tried.")
    say(f"Searching for a repair, in at most {MOST_TRIALS} trials and {MOST_SECONDS // 60} minutes")
    try:
        target = read_target(here.interpreter.executable)
        with overlay_of(target) as overlay:
            search = Search(start, Workshop(snapshots, target, overlay, bytecode), say)
            search.run()
    except Failure as failure:
        return _unproven(report, f"Nothing could be tried. {failure}")
    if search.best is not start or search.has_run_static:  # the static plan must not be advised
        report = verified(judge(snapshots, plans=False), here, run)
    report = _with_tried(report, search)
    if search.best is start:
        return _unproven(report, _none_works(search))
    return _with_plan(report, start, search.best)


def _none_works(search: Search) -> str:
    if search.is_spent:
        return f"No repair was found within {MOST_TRIALS} trials and {MOST_SECONDS // 60} minutes."
    if search.trials:
        return f"No repair was found in {counted(search.trials, 'trial')}."
    return "No repair was found: there is no other release or file that could be tried."


def _unproven(report: Report, why: str) -> Report:
    def reworded(found: Finding) -> Finding:
        if not _advises_search(found):
            return found
        remedy = (
            "Make a new environment from the versions that its documentation names, or report "
            f"the failure to the makers of {found.subject}."
        )
        return found._replace(remedy=remedy, commands=())

    return report._replace(findings=tuple(map(reworded, report.findings)), closing=why)


def _advises_search(found: Finding) -> bool:
    said = (found.remedy, *map(" ".join, found.commands))
    return any("fix --verify" in text for text in said)


def _with_tried(report: Report, search: Search) -> Report:
    summary = {
        "trials": search.trials,
        "budget": {"trials": MOST_TRIALS, "seconds": MOST_SECONDS},
        "tried": [one._asdict() for one in search.tried],
    }
    # Beside a repair, what the installer could not offer is of no interest.
    shown = [one for one in search.tried if one.outcome != "unavailable" or search.best.faults]
    tables = (Table("Tried in a copy", (), tuple(map(_row, shown))),) if shown else ()
    return report._replace(
        tables=(*report.tables, *tables), fields={**report.fields, "search": summary}
    )


def _row(tried: Tried) -> tuple[str, str]:
    detail = tried.detail
    detail = detail if len(detail) <= _LONGEST_DETAIL else f"{detail[:_LONGEST_DETAIL]}..."
    return tried.change, f"{tried.outcome}: {detail}" if detail else tried.outcome


def _with_plan(report: Report, start: Standing, best: Standing) -> Report:
    here, attempt = start.snapshots[0], best.attempt
    setting = Setting(distinct(one.machine for one in start.snapshots), python_of(here))
    end = Draft.of(best.snapshots[0], setting)
    end = end._replace(picks=attempt.picks, removals=attempt.removals, fixes=attempt.fixes)
    repair, place = Repair(Draft.of(here, setting), end), place_of(here)
    left = {*best.failing, *(error.subject for error in best.errors)}
    words = plan_words(repair, place) or f"Remove {listed(attempt.removals)}."
    mended = {*start.failing, *(error.subject for error in start.errors)} - left
    mended.update(
        name for member in mended & start.failing.keys() for name in _named(start, member)
    )

    def reworded(found: Finding) -> Finding:
        is_mended = found.severity == "error" and found.subject in mended - left
        return found._replace(remedy=words, commands=(), snippet="") if is_mended else found

    findings = tuple(map(reworded, report.findings))
    report = report._replace(
        findings=findings,
        plan=_assured(plan_of(repair, place), start, best, left),
        plan_is_aside=findings[:1] == report.findings[:1] and findings[0].subject not in mended,
    )
    return _unproven(report, "")


def _named(start: Standing, member: str) -> set[str]:
    """A finding about its failure may have any of these as its subject."""
    failed = start.failing[member]
    return {failed.module, failed.skew.member, failed.skew.provider, *failed.involved}


def _assured(plan: Plan, start: Standing, best: Standing, left: set[str]) -> Plan:
    failed = start.failing.keys() - set(best.attempt.removals)
    is_shown = bool(start.failing) and not best.failing and failed <= best.imported
    notes = [f"This does not mend {listed(sorted(left))}."] if left else []
    clashes = sorted(conflicts(start.snapshots[0], best.attempt.moves))
    if left_ranges := [f"{asker}'s on {name}" for asker, name in clashes]:
        notes.append(f"This leaves a declared requirement unmet: {listed(left_ranges, most=4)}.")
    return plan._replace(
        assurance="imported" if is_shown else "resolved", notes=(*plan.notes, *notes)
    )
