"""Puts the change that broke a command into the report on its failure."""

from __future__ import annotations

import re

from cudawhy.diagnose.suspects import Runs, Suspicion
from cudawhy.knowledge.codes import finding
from cudawhy.model.evidence import Evidence
from cudawhy.model.finding import Finding
from cudawhy.model.report import Report
from cudawhy.model.words import listed
from cudawhy.remedy.dialects import spell
from cudawhy.remedy.dialects.spelling import Spelling
from cudawhy.remedy.go_back import go_back
from cudawhy.remedy.situation import Situation

_NAMED = 3


def with_upgrade(report: Report, suspicion: Suspicion, runs: Runs) -> tuple[Report, Finding]:
    """The report, and its finding that blames the change."""
    blame = _finding(suspicion, runs)
    root = report.findings[0] if report.findings else None
    if not suspicion.is_likely:
        return report._replace(findings=(*report.findings, blame)), blame
    if not root or report.verdict != "broken":
        return Report("broken", blame.summary, (blame,), quoted=report.quoted), blame
    if root.cause != "not-gpu":
        return _with_known_cause(report, blame, _moves(suspicion, runs), runs)
    code = root.code if root.code == "other-software-missing" else blame.code
    blame = blame._replace(code=code, remedy=blame.remedy + _way_forward(root))
    return Report("broken", blame.summary, (blame,), quoted=report.quoted), blame


def _with_known_cause(
    report: Report, blame: Finding, moves: str, runs: Runs
) -> tuple[Report, Finding]:
    """A planned repair stays first, since it may keep the upgrade. General advice gives way."""
    root, *rest = report.findings
    planned = {step.argv for step in report.plan.steps} if report.plan else set()
    if blame.commands and not report.plan:
        remedy = blame.remedy + _way_forward(root)
        root = root._replace(remedy=remedy, commands=blame.commands, snippet="")
    elif not planned.issuperset(blame.commands):
        lines = "`, then `".join(map(Situation.of(runs.failed).line, blame.commands))
        root = root._replace(remedy=f"{root.remedy} Or go back to what worked: `{lines}`.")
    others = (one for one in rest if one.certainty != "possible")
    return report._replace(headline=f"{report.headline} {moves}", findings=(root, *others)), root


def _way_forward(root: Finding) -> str:
    """A known issue may name the later release that works with the upgrade."""
    found = re.search(r" Or upgrade [^`]*?\d\.(?= Or |$)", root.remedy)
    return found[0] if found else ""


def _finding(suspicion: Suspicion, runs: Runs) -> Finding:
    failure, suspects, is_likely = suspicion
    fix = go_back([one.name for one in suspects], runs.good, runs.failed)
    spelled = spell(fix, Situation.of(runs.failed)) or Spelling()
    facts = [
        Evidence(f"{one.name} {one.why}", "the traceback", "reported") for one in suspects[:_NAMED]
    ]
    facts.append(Evidence(failure.quote, failure.source, "reported"))
    said = re.split(r" \((?:/|\w:\\)|\. ", failure.quote)[0].rstrip(":.? ")
    verdict = f"That is likely why it now fails with {said}."
    if not is_likely:
        verdict = "If the program's input is as it was, that may be why it fails."
    return finding(
        "package-versions-clash",
        suspects[0].name,
        f"{_moves(suspicion, runs)} {verdict}",
        facts,
        f"{fix.say} {spelled.words}".strip(),
        severity="error" if is_likely else "warning",
        certainty="likely" if is_likely else "possible",
        commands=spelled.commands,
        snippet=spelled.snippet,
    )


def _moves(suspicion: Suspicion, runs: Runs) -> str:
    moves = listed((_move(one.name, runs) for one in suspicion.suspects), _NAMED)
    return f"Since the last good run, {moves}."


def _move(name: str, runs: Runs) -> str:
    was, now = runs.good.distribution(name), runs.failed.distribution(name)
    if was and now:
        return f"{name} went from {was.version} to {now.version}"
    return f"{was.label} was removed" if was else f"{runs.failed.label_of(name)} was installed"
