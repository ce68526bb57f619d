"""Joins what failed in a real run with what the files had predicted."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from cudawhy.api.explain import explain_text
from cudawhy.diagnose.runner import diagnose
from cudawhy.knowledge.codes import finding, problem
from cudawhy.knowledge.packages import traits_of
from cudawhy.model.details.stack import Skew
from cudawhy.model.evidence import Evidence, Origin
from cudawhy.model.finding import Finding
from cudawhy.model.snapshot import Snapshot
from cudawhy.model.trial import Failed, Trial
from cudawhy.model.words import listed
from cudawhy.plan.standing import a_run_can_tell
from cudawhy.plan.validated import is_plain_requirement
from cudawhy.remedy.situation import Situation
from cudawhy.report.findings import finding_of
from cudawhy.report.trial import doing, last_line

_SOURCE = Origin("check --verify")
_SEVERITIES = ("error", "warning", "note")
_OF_IMPORTS = ("package-versions-clash", "requirement-missing")
_DECLARED = ("requirement-missing", "requirement-unmet")
# These stop work on the GPU, and no import.
_OF_THE_MACHINE = ("arch-unsupported", "driver-too-old", "cpu-only-build", "feature-unsupported")


def with_failures(
    predicted: Sequence[Finding], failures: Sequence[Failed], snapshot: Snapshot, here: Snapshot
) -> list[Finding]:
    """One root cause is one finding. `here` has this machine's GPUs, and not the assumed ones."""
    known = list(predicted)
    for group in _by_root(failures):
        if group[0].severity == "note":
            continue  # the table of steps shows it
        facts = tuple(_facts(group))
        new = _finding(group[0], snapshot, here)
        confirmed = _confirmed(known, new, group)
        if confirmed:
            known[known.index(confirmed)] = confirmed._replace(
                evidence=(*confirmed.evidence, *facts)
            )
            continue
        if new.severity == "error":
            known = [old for old in known if not _only_warned(old, new, group[0].skew)]
        known.append(new._replace(evidence=(*new.evidence, *facts)))
    return known


def _by_root(failures: Sequence[Failed]) -> list[list[Failed]]:
    """Each group starts with the gravest, and among those with the one nearest to the fault."""
    groups: dict[object, list[Failed]] = {}
    roots: dict[str, object] = {}  # the group of each member that cannot do its main job
    for failed in sorted(failures, key=_remoteness):
        skew, member = failed.skew, failed.trial.member
        # Whoever clashes with a framework has to move, each by itself.
        is_shared = skew.provider not in ("", skew.asker) and not traits_of(skew.provider).family
        key: object = skew.provider if is_shared else (skew.asker, skew.provider)
        if failed.step.gpu is not None or failed.step.name in ("devices", *member.gpu_steps):
            key = (skew.member, skew.wanted)
        else:
            below = (name for name in (skew.provider, *failed.involved) if name in roots)
            key = roots.get(next(below, ""), key)
            roots.setdefault(skew.member, key)
        groups.setdefault(key, []).append(failed)
    return list(groups.values())


def _remoteness(failed: Failed) -> tuple[int, int]:
    sides = {failed.skew.provider or failed.skew.member, *failed.involved}
    return _SEVERITIES.index(failed.severity), len(sides)


def _facts(group: Sequence[Failed]) -> Iterator[Evidence]:
    first, *others = group
    yield _SOURCE.shows(f"{doing(first.step)} failed: {last_line(first.step)}")
    if first.trial.works_after:
        yield _SOURCE.shows(f"it works after `import {first.trial.works_after}`")
    if names := dict.fromkeys(one.module for one in others if one.module != first.module):
        yield _SOURCE.shows(f"it also takes down {listed(names, most=8)}")


def _confirmed(known: Sequence[Finding], new: Finding, group: Sequence[Failed]) -> Finding | None:
    """The finding of which this failure is a consequence."""
    first = group[0]
    names = [first.skew.asker, *(name for failed in group for name in failed.involved)]
    names += [first.skew.provider, first.module]
    is_explained = new.cause not in ("not-gpu", "broken-install")
    is_of_gpu = first.step.gpu is not None or first.step.name == "devices"

    def fits(old: Finding) -> bool:
        if old.severity == "error" and old.cause == new.cause and is_explained:
            return True
        if old.severity != "error":
            # Its rule knows better than a step how much of the package needs that library.
            is_alike = old.cause == new.cause and old.code not in _DECLARED
            is_milder = new.severity != "error" or first.step.name in first.trial.member.gpu_steps
            return is_alike and is_milder and old.subject in names
        if old.cause in _OF_THE_MACHINE:
            return is_of_gpu and not is_explained and old.subject in names
        return old.subject in names and not (is_of_gpu and is_explained)

    fitting = sorted(filter(fits, known), key=lambda old: _SEVERITIES.index(old.severity))
    return next((old for old in fitting if old.subject in names), next(iter(fitting), None))


def _only_warned(old: Finding, new: Finding, skew: Skew) -> bool:
    if old.severity == "error" or old.subject not in (skew.asker, skew.member):
        return False
    if old.code in _DECLARED:
        return bool(skew.provider) and f" {skew.provider}" in old.summary
    return old.cause == new.cause


def _finding(failed: Failed, snapshot: Snapshot, here: Snapshot) -> Finding:
    step, skew = failed.step, failed.skew
    if failed.trial.works_after:
        return _needs_order(failed, snapshot)
    cause = None if step.timed_out else _explained(failed, here)
    if step.gpu is not None or step.name == "devices" or not step.raised:
        return cause if cause and cause.cause != "not-gpu" else _unexplained(failed)
    found = problem(
        _code(skew, snapshot), skew.member, skew, (), severity=failed.severity, certainty="certain"
    )
    own = finding_of(found, Situation.of(snapshot))
    if skew.kind == "module" and skew.provider == skew.asker:
        own = _with_reinstall(own, skew.asker, snapshot)
    if not cause or skew.kind != "other" or cause.cause == "not-gpu":
        return own
    if cause.subject in failed.involved:
        return cause
    return cause._replace(subject=own.subject, summary=own.summary)


def _with_reinstall(found: Finding, name: str, snapshot: Snapshot) -> Finding:
    """A package that lacks a module of its own has lost files."""
    damaged, situation = snapshot.distribution(name), Situation.of(snapshot)
    pin = f"{name}=={damaged.version}" if damaged and damaged.from_index else ""
    if "+" in pin or not is_plain_requirement(pin) or situation.place.owner not in ("pip", "uv"):
        return found._replace(remedy=f"Reinstall {name}, as you installed it.", commands=())
    command = situation.pip("install", "--force-reinstall", "--no-deps", pin)
    return found._replace(remedy=f"Reinstall {name}.", commands=(command,))


def _code(skew: Skew, snapshot: Snapshot) -> str:
    if (skew.provider or skew.kind == "module") and not snapshot.distribution(skew.provider):
        return "requirement-missing"
    return "verify-fails" if skew.provider in ("", skew.asker) else "package-versions-clash"


def _explained(failed: Failed, here: Snapshot) -> Finding | None:
    step = failed.step
    # A framework often gives its reason only on stderr, and so does a crash.
    is_silent = step.name == "devices" or not step.raised
    is_silent |= failed.module in ("tensorflow", "onnxruntime") and step.gpu is not None
    log = f"{failed.trial.output if is_silent else ''}\n{step.error}"
    errors = (one for one in explain_text(log, here=here).findings if one.severity == "error")
    cause = next((one for one in errors if one.certainty != "possible"), None)
    if not cause or cause.cause == "code-bug":  # the program is ours
        return None
    # Nobody has the log whose lines it would cite.
    facts = tuple(fact for fact in cause.evidence if fact.basis == "measured")
    return cause._replace(severity=failed.severity, evidence=facts)


def _needs_order(failed: Failed, snapshot: Snapshot) -> Finding:
    first, member = failed.trial.works_after, snapshot.label_of(failed.skew.member)
    summary = f"{member} finds its libraries only if {first} is imported first."
    return finding(
        "verify-needs-import-order",
        failed.skew.member,
        summary,
        (),
        f"Put `import {first}` before `import {failed.module}` in your program.",
        severity=failed.severity,
        certainty="certain",
    )


def _unexplained(failed: Failed) -> Finding:
    step = failed.step
    code = "verify-finds-no-gpu" if step.name == "devices" else "verify-fails"
    summary = f"When it was run, {doing(step)} {'did not end' if step.timed_out else 'failed'}."
    return finding(
        "verify-hangs" if step.timed_out else code,
        step.subject,
        summary,
        (),
        severity=failed.severity,
        certainty="possible",
    )


def without_disproved(
    predicted: Sequence[Finding], trials: Sequence[Trial], snapshot: Snapshot
) -> list[Finding]:
    """Reading Python cannot tell every branch, so an import that passes overrules it."""
    if not any(one.code in _OF_IMPORTS and one.severity == "error" for one in predicted):
        return list(predicted)
    tried = {trial.member.distribution for trial in trials}
    passed = tried - {t.member.distribution for t in trials if any(s.error for s in t.steps)}
    disproved = {
        (found.code, found.subject)
        for found in diagnose(snapshot).errors
        if isinstance(found.detail, Skew) and found.detail.member in passed
        if a_run_can_tell(found.detail)
    }
    return [
        one
        for one in predicted
        if one.severity != "error" or (one.code, one.subject) not in disproved
    ]
