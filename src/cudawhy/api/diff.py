"""It worked before: what changed?"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from cudawhy.api.check import judge
from cudawhy.api.snapshot import take_snapshot
from cudawhy.diagnose.changes import ABSENT
from cudawhy.diagnose.regressions import Blamed, Comparison, compare
from cudawhy.knowledge.packages import traits_of
from cudawhy.model.errors import InputError
from cudawhy.model.evidence import Unknown
from cudawhy.model.finding import Finding
from cudawhy.model.report import Report, Table
from cudawhy.model.request import WhatIf, Where
from cudawhy.model.snapshot import Snapshot
from cudawhy.model.words import counted, listed
from cudawhy.report.redact import redact_snapshot
from cudawhy.sources.saved import load_snapshot

# How many harmless changes are spelled out: beside a culprit, and where they are the only leads.
_BESIDE_A_CULPRIT, _AS_LEADS = 0, 10
_TO_TRY = "`cudawhy check --verify` tries the imports."
_NAMED, _LONGEST_VALUE = 6, 60


def diff(old_path: str, new_path: str | None, where: Where, what_if: WhatIf) -> Report:
    old = load_snapshot(old_path)
    if new_path is not None:
        if where != Where(use_cache=where.use_cache):
            raise InputError("give either a second snapshot or an environment to read, not both")
        where = Where(snapshot=new_path)
    new = take_snapshot(where, what_if)
    report = judge((new,))
    comparison = compare_with_saved(old, new, report.findings)
    return report._replace(
        headline=_headline(comparison, report),
        findings=comparison.new_findings,
        stack=(),
        tables=change_tables(comparison, "Changes"),
        unknowns=(
            *not_compared(comparison, old_path if not old.installed else new_path),
            *report.unknowns,
        ),
        fields={"changes": changes_json(comparison)},
    )


def compare_with_saved(old: Snapshot, new: Snapshot, findings: Iterable[Finding]) -> Comparison:
    """The findings, those of `new`, keep their real paths so that commands can be copied."""
    # Both are redacted here, or a user's name would look like a change.
    return compare(redact_snapshot(old), redact_snapshot(new), findings)


def not_compared(comparison: Comparison, lacking: str | None) -> tuple[Unknown, ...]:
    """`lacking` names the side that has no list of distributions."""
    what = "what changed among the packages outside the GPU stack"
    why = f"there is no list of them in {lacking or 'what was read just now'}"
    how = "Snapshots of an environment that this cudawhy takes have one."
    return () if comparison.is_whole else (Unknown(what, why, how),)


def changes_json(comparison: Comparison) -> list[dict[str, Any]]:
    return [
        {
            "kind": change.kind,
            "what": change.what,
            "old": change.old,
            "new": change.new,
            "codes": list(dict.fromkeys(finding.code for finding in findings)),
        }
        for change, findings in comparison.changes
    ]


def change_tables(comparison: Comparison, title: str) -> tuple[Table, ...]:
    culprits = [blamed for blamed in comparison.changes if blamed.findings]
    others = comparison.changes[len(culprits) :]
    room = _BESIDE_A_CULPRIT if culprits else _AS_LEADS
    rows = tuple(map(_row, (*culprits, *others[:room])))
    return (Table(title, (), rows, _folded(others[room:], comparison)),) if rows else ()


def _row(blamed: Blamed) -> tuple[str, str]:
    change = blamed.change
    codes = ", ".join(dict.fromkeys(finding.code for finding in blamed.findings))
    values = f"{_short(change.old)} to {_short(change.new)}"
    return change.what, f"{values} (brought {codes})" if codes else values


def _folded(rest: tuple[Blamed, ...], comparison: Comparison) -> str:
    if not rest:
        return ""
    names = listed((blamed.change.what for blamed in rest), _NAMED)
    harmless = "" if _lost_frameworks(comparison) else ", with no harm found"
    return f"Also changed{harmless}: {names}. `--format json` has the values."


def _short(value: str) -> str:
    half = _LONGEST_VALUE // 2
    return value if len(value) <= _LONGEST_VALUE + 3 else f"{value[:half]}...{value[-half:]}"


def _lost_frameworks(comparison: Comparison) -> list[str]:
    """No rule objects to a framework that is simply gone, but the program will."""
    packages = [blamed.change for blamed in comparison.changes if blamed.change.kind == "package"]
    arrived = {traits_of(change.what).family for change in packages if change.old == ABSENT}
    gone = ((change.what, traits_of(change.what)) for change in packages if change.new == ABSENT)
    return [n for n, one in gone if one.family not in {None, *arrived} and not one.gpu_is_optional]


def _headline(comparison: Comparison, report: Report) -> str:
    errors = [finding for finding in comparison.new_findings if finding.severity == "error"]
    first = comparison.changes[0] if comparison.changes else None
    if first and first.findings and (not errors or first.findings[0] in errors):
        change = first.change._replace(old=_short(first.change.old), new=_short(first.change.new))
        return f"{change}; {first.findings[0].summary}"
    if errors:
        when = "Perhaps not new" if errors[0] in comparison.undated else "New since then"
        return f"{when}: {errors[0].summary}"
    if lost := _lost_frameworks(comparison):
        moved = any(blamed.change.what == "environment" for blamed in comparison.changes)
        where = "is another environment, without" if moved else "environment no longer has"
        return f"This {where} {listed(lost)}."
    count = len(comparison.changes)
    scope = "the packages or the GPU stack" if comparison.is_whole else "the GPU stack"
    changed = counted(count, "change") if count else f"Nothing changed in {scope}"
    if report.verdict == "broken" and report.findings:
        return f"{changed}, and it was broken before: {report.findings[0].summary}"
    if report.verdict != "ok":
        return f"{changed}. {report.headline}"
    if any(blamed.change.kind == "package" for blamed in comparison.changes):
        return f"{changed}, and no harm found by reading. {_TO_TRY}"
    return f"{changed}, and no harm found." if count else f"{changed}."
