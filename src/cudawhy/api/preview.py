"""`check --with`: judges the environment as an install would leave it."""

from __future__ import annotations

from collections.abc import Sequence

from cudawhy.api.check import judge
from cudawhy.apply.dry_run import dry_run
from cudawhy.apply.forecast import after_install
from cudawhy.apply.installer import Arrival
from cudawhy.apply.process import Say, silent
from cudawhy.diagnose.runner import diagnose
from cudawhy.diagnose.verdict import Policy
from cudawhy.knowledge.packages import is_vendor
from cudawhy.model.finding import Finding
from cudawhy.model.package import Package
from cudawhy.model.report import Report, Table
from cudawhy.model.snapshot import Snapshot
from cudawhy.model.words import counted, listed

_OF_RANGES = ("requirement-unmet", "requirement-missing")
_AVOID = "Leave this install out, or let `cudawhy solve` pick builds that go together."


def judge_with(
    snapshots: Sequence[Snapshot],
    requirements: Sequence[str],
    policy: Policy | None = None,
    say: Say = silent,
) -> Report:
    """It has no plan: one would repair an environment that does not exist."""
    here = snapshots[0]
    arrivals = dry_run(here, requirements, say)
    changed = [after_install(snapshot, arrivals) for snapshot in snapshots]
    report = judge(changed, policy, plans=False)
    table = _table(arrivals, here, changed[0])
    installs = [{"name": arrival.name, "version": arrival.version} for arrival in arrivals]
    findings = _as_foreseen(report.findings, snapshots)
    return report._replace(
        headline=_headline(report, findings, listed(requirements, most=3)),
        findings=findings,
        tables=(*report.tables, table),
        fields={**report.fields, "would_install": installs},
    )


def _headline(report: Report, foreseen: Sequence[Finding], asked: str) -> str:
    headline = report.headline
    if not report.findings or headline != report.findings[0].summary:
        return f"With {asked} installed: {headline[:1].lower()}{headline[1:]}"
    if foreseen[0].summary == headline:
        return f"Installing {asked} would not mend this. {headline}"
    return f"Do not install {asked}. {foreseen[0].summary}"


def _as_foreseen(findings: Sequence[Finding], before: Sequence[Snapshot]) -> tuple[Finding, ...]:
    """Commands that mend what the install would break must not be run on what works now."""
    problems = [one for now in before for one in diagnose(now).problems]
    errors = {(one.code, one.subject) for one in problems}
    unmet = {(one.subject, one.evidence[:1]) for one in problems}

    def is_brought(one: Finding) -> bool:
        if one.severity == "error":
            return (one.code, one.subject) not in errors
        return one.code in _OF_RANGES and (one.subject, one.evidence[:1]) not in unmet

    return tuple(
        one._replace(summary=f"After the install: {one.summary}", remedy=_avoid(one), commands=())
        if is_brought(one)
        else one
        for one in findings
    )


def _avoid(finding: Finding) -> str:
    if finding.code in _OF_RANGES:
        return f"Name {finding.subject} in the same install, so that the installer suits it too."
    return _AVOID


def _table(arrivals: Sequence[Arrival], before: Snapshot, after: Snapshot) -> Table:
    rows = []
    for arrival in arrivals:
        old, new = before.package(arrival.name), after.package(arrival.name)
        if new and (old or not is_vendor(new.name)):  # a framework brings a dozen of those
            rows.append((new.name, _version(old), _version(new)))
        elif (member := before.distribution(arrival.name)) and member.role and not new:
            rows.append((member.name, member.version, arrival.version))
    others = len(arrivals) - len(rows)
    unread = f"{counted(others, 'other package')} would come, whose files were not read. "
    return Table(
        "The installer's dry run",
        ("Package", "Is now", "Would be") if rows else (),
        tuple(rows) or (("No package of the stack would change.", ""),),
        f"{unread if others else ''}Nothing has been installed.",
    )


def _version(package: Package | None) -> str:
    return package.label.partition(" ")[2] if package else "-"
