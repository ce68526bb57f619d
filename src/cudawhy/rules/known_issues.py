"""The one rule that reads the known issues: does a row hold for these versions, in this place?"""

from __future__ import annotations

from collections.abc import Iterator

from cudawhy.formats.requirement import satisfies
from cudawhy.knowledge.codes import problem
from cudawhy.knowledge.fixes import holds_words
from cudawhy.knowledge.known_issues import KnownIssue, known_issues
from cudawhy.model.details.packages import Known
from cudawhy.model.problem import Problem, Severity
from cudawhy.model.snapshot import Snapshot
from cudawhy.model.versions import release
from cudawhy.rules.place import place_of


def known_issues_apply(snapshot: Snapshot) -> Iterator[Problem]:
    for event in snapshot.events:
        issue = known_issues().get(event.kind)
        if issue and _suits(issue, snapshot) and False not in _ranges_hold(issue, snapshot):
            severity: Severity = "note" if issue.role == "harmless" else "error"
            found = problem(issue.code, issue.subject, Known(issue.name), [], severity=severity)
            yield found._replace(certainty="likely", events=(event,))


def _suits(issue: KnownIssue, snapshot: Snapshot) -> bool:
    row, text = issue.row, snapshot.log.text if snapshot.log else ""
    is_there = place_of(snapshot).suits(row.get("in", ()), row.get("not_in", ()))
    return is_there and holds_words(row, text)


def _ranges_hold(issue: KnownIssue, snapshot: Snapshot) -> Iterator[bool | None]:
    """None for a version that is not known."""
    for name, specifier in issue.versions.items():
        versions = _versions(name, snapshot)
        yield any(satisfies(version, specifier) for version in versions) if versions else None


def _versions(name: str, snapshot: Snapshot) -> list[str]:
    machine, package = snapshot.machine, snapshot.package(name) or snapshot.distribution(name)
    found: list[object] = [
        package and package.version,
        snapshot.log and snapshot.log.versions.get(name),
    ]
    if name == "capability":
        found = [gpu.capability for gpu in machine.gpus or ()]
    elif name == "driver":
        found = [machine.driver and machine.driver.version]
    elif name == "python":
        found = [snapshot.interpreter and snapshot.interpreter.version]
    return [".".join(map(str, release(str(one)))) for one in found if one and release(str(one))]
