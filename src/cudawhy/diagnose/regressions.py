"""Finds which of the changes between two snapshots brought each new finding.

The rules are the judge: they run on the old facts with one change made, and on the new facts
with one change taken back.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from cudawhy.diagnose.changes import Difference, changes, lists_all
from cudawhy.diagnose.owners import owners_of
from cudawhy.diagnose.runner import diagnose
from cudawhy.model.details.stack import Skew
from cudawhy.model.finding import Finding
from cudawhy.model.problem import Problem
from cudawhy.model.snapshot import Snapshot
from cudawhy.rules.requirements import unmet_needs

# A code or a cause, the subject, the severity, and who fails to provide what is asked for.
_Identity = tuple[str, str, str, str]


class Blamed(NamedTuple):
    change: Difference
    findings: tuple[Finding, ...]  # empty: harmless, as far as the rules know


class Comparison(NamedTuple):
    changes: tuple[Blamed, ...]  # what broke things comes first
    new_findings: tuple[Finding, ...]
    is_whole: bool = True  # False: only the GPU stack's packages could be compared
    undated: tuple[Finding, ...] = ()  # of `new_findings`: the old snapshot could not show them

    def blaming(self, names: Sequence[str], finding: Finding) -> Comparison:
        """With these packages first, as what brought a finding that no rule made."""
        packages = {b.change.what: b for b in self.changes if b.change.kind == "package"}
        first = [packages[name] for name in names if name in packages]
        blamed = (Blamed(change, (finding, *findings)) for change, findings in first)
        return self._replace(changes=(*blamed, *(b for b in self.changes if b not in first)))


def compare(old: Snapshot, new: Snapshot, findings: Iterable[Finding]) -> Comparison:
    """`findings` are those of `new`, ranked."""
    before, found = _identities(old), changes(old, new)
    skews = _skews(findings, new)
    # One warning stands for all unmet ranges, so it is new if any of them is.
    ranges = {f: _newly_unmet(f, old, new) for f in skews if skews[f] and f.severity == "warning"}
    fresh = [
        f
        for f in skews
        if (ranges[f] if f in ranges else _identity(f.code, f, skews[f]) not in before)
    ]
    harms = [finding for finding in fresh if finding.severity != "note"]
    sides = {
        f: [c for skew in ranges.get(f, [skews[f]]) for c in _changed_sides(skew, old, found)]
        for f in harms
    }
    on_trial = [finding for finding in harms if finding not in ranges]
    # Each trial runs every rule twice, and a whole environment may have been upgraded.
    tried = [c for c in found if on_trial and (c.part or any(c in one for one in sides.values()))]
    alone = {change: _identities(change.transplant(old, new)) for change in tried}
    without = {change: _identities(change.transplant(new, old)) for change in tried}
    culprits = dict(sides)
    for finding in on_trial:
        identity = _identity(finding.cause, finding, skews[finding])
        if identity in before:
            identity = _identity(finding.code, finding, skews[finding])
        enough = [change for change in tried if identity in alone[change]]
        needed = [change for change in tried if identity not in without[change]]
        if skews[finding]:  # what was read from the packages' files moves with no transplant
            culprits[finding] = enough or needed or sides[finding]
        else:
            culprits[finding] = _with_their_causes(finding, enough or needed, found)
    ranked = [change for finding in harms for change in culprits[finding]] + found
    blamed = (
        Blamed(change, tuple(finding for finding in harms if change in culprits[finding]))
        for change in dict.fromkeys(ranked)
    )
    undated = [f for f in harms if skews[f] and not culprits[f] and not lists_all(old)]
    return Comparison(
        tuple(b for b in blamed if b.findings or not b.change.quiet),
        tuple(f for f in fresh if f not in undated or f.severity == "error"),
        lists_all(old, new),
        tuple(undated),
    )


def _skews(findings: Iterable[Finding], snapshot: Snapshot) -> dict[Finding, Skew | None]:
    """A Finding has no detail. Those that are alike come in the order of their Problems."""
    details = defaultdict(list)
    for one in reversed(diagnose(snapshot).problems):
        details[one.code, one.subject, one.severity].append(_skew_of(one))
    return {f: (details[f.code, f.subject, f.severity] or [None]).pop() for f in findings}


def _newly_unmet(warning: Finding, old: Snapshot, new: Snapshot) -> Sequence[Skew | None]:
    known = {(asker.name, need.name) for asker, need in unmet_needs(old)}
    return [
        Skew(asker.name, asker.name, need.name, "range", str(need))
        for asker, need in unmet_needs(new)
        if (asker.name, need.name) not in known
        and any(f"{asker.label} requires {need.name}" in one.fact for one in warning.evidence)
    ]


def _skew_of(problem: Problem) -> Skew | None:
    return problem.detail if isinstance(problem.detail, Skew) else None


def _changed_sides(skew: Skew | None, old: Snapshot, found: list[Difference]) -> list[Difference]:
    if not skew:
        return []
    packages = {change.what: change for change in found if change.kind == "package"}
    # Only the old snapshot knows who had a module that is gone.
    providers = [skew.provider] if skew.provider else owners_of(skew.wanted, old)
    for names in ((*providers, skew.asker), (skew.member,)):
        if changed := [packages[name] for name in dict.fromkeys(names) if name in packages]:
            return changed
    return []


def _with_their_causes(
    finding: Finding, judged: list[Difference], found: list[Difference]
) -> list[Difference]:
    """The loader and the driver answered on the machine, so taking back the variable or the
    wheel that steered them changes nothing here. Those are known by being named instead.
    """
    facts = (f"{fact.fact} {fact.source}" for fact in finding.evidence)
    text = " ".join((finding.summary, finding.remedy, *facts))
    if any(change.kind == "system" for change in judged):
        variables = [c for c in found if c.kind == "variable" and _names(text, c)]
        told = [change for change in judged if not (change.quiet and variables)]
        return [*variables, *sorted(told, key=lambda c: (c.quiet, c.kind != "system"))]
    if judged and not any(change.kind == "library" for change in judged):
        return judged
    libraries = [c for c in found if c.kind == "library" and _names(text, c)]
    text += "".join(f" {library.old} {library.new}" for library in libraries)
    # Other packages have names such as "build" and "wheel", which any advice may hold.
    steering = (c for c in found if c.kind in ("variable", "package") and c.part == "gpu")
    causes = [change for change in steering if _names(text, change)]
    others = [change for change in judged if change.kind != "library"]
    return [*causes, *others, *libraries] or judged


def _names(text: str, change: Difference) -> bool:
    return bool(re.search(rf"(?<![\w-]){re.escape(change.what)}(?![\w-])", text))


def _identity(name: str, found: Finding | Problem, skew: Skew | None) -> _Identity:
    return name, found.subject, found.severity, skew.provider if skew else ""


def _identities(snapshot: Snapshot) -> set[_Identity]:
    problems = diagnose(snapshot).problems
    return {_identity(name, p, _skew_of(p)) for p in problems for name in (p.code, p.cause)}
