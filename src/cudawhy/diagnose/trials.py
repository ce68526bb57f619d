"""Decides what a failed step proves."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from cudawhy.diagnose.sides import passed_through, skew_of
from cudawhy.formats.requirement import declared_needs, parse_need
from cudawhy.model.details.stack import Skew
from cudawhy.model.evidence import Unknown
from cudawhy.model.package import canonical_name
from cudawhy.model.problem import Severity
from cudawhy.model.snapshot import Snapshot
from cudawhy.model.trial import Failed, Raised, Step, Trial
from cudawhy.rules.providers import installed_as

_NEEDS_DRIVER = (
    r"libcuda\.so|nvcuda\.dll|libnvidia-|libnvcuvid|libnvoptix|no NVIDIA driver|CUDA Setup failed"
    r"|cudaErrorInsufficientDriver|driver version is insufficient|0 active drivers|NVMLError"
    r"|CUDA_ERROR_NO_DEVICE|cudaErrorNoDevice|(?i:no CUDA[- ](GPUs|capable|device)"
    r"|(needs?|requires?|find an?y?|only works on) [\w ,]{0,30}(GPU|accelerator)"
    r"|(CUDA|GPU) (driver |device )?(is )?not (available|found|detected))"
)
_NEEDS_DISPLAY = (
    r"\bDISPLAY\b|(?i:(connect to|open|no) (the |an? )?(X server|display)|XOpenDisplay)"
)
_CONFINED = (
    r"cudawhy-\w+[/\\]+home|OfflineModeIsEnabled|LocalEntryNotFound|CUDA in forked subprocess"
)
_OF_THE_NETWORK = r"(?im)^(?!\s).*(?:network|connect|download|internet|offline|fetch|URLError)"
_LOADER = r"\blib[\w+-]+\.so\b|\w\.dll\b|undefined symbol|DLL load failed|libdevice|libNVVM"


def without_unsuited(trial: Trial, snapshot: Snapshot) -> Trial:
    """Drops the steps that this release is not made for. They say nothing, either way."""
    steps = (
        step
        for step in trial.steps
        if not step.raised or _is_a_fault(step.name, step.raised, trial, snapshot)
    )
    return trial._replace(steps=tuple(steps))


def sift(
    trials: Sequence[Trial], snapshot: Snapshot, has_gpu: bool, seconds: float
) -> Iterator[Failed | Unknown]:
    """Each failed step, as a fault or as the reason why it shows none."""
    seen = set()
    for trial in trials:
        for step in trial.steps:
            if step.error and step[:3] not in seen:
                seen.add(step[:3])
                unknown = _proves_nothing(step, trial, has_gpu, seconds)
                yield unknown or _failed(step, trial, snapshot)


def _proves_nothing(step: Step, trial: Trial, has_gpu: bool, seconds: float) -> Unknown | None:
    what, raised = f"whether {step.subject} runs", step.raised
    said = f"{raised.kinds[0]}: {raised.message}" if raised else f"{trial.output}\n{step.error}"
    if step.timed_out and step.gpu is None and step.name != "devices":
        why = f"its {step.name} took more than {seconds:g} seconds"
        return Unknown(what, why, "A slow file system can do that; try once more.", decisive=True)
    if step.is_aborted:
        why = f"the trial could not go on ({step.error})"
        return Unknown(what, why, "Look for a lack of memory or of temporary space.", decisive=True)
    if not has_gpu and re.search(_NEEDS_DRIVER, said):
        why = "it needs NVIDIA's driver, and this machine has none"
        return Unknown(what, why, "Run `cudawhy check --verify` on the machine with the GPU.")
    if re.search(_NEEDS_DISPLAY, said):
        return Unknown(what, "it needs a display", "Run `cudawhy check --verify` on a desktop.")
    if not raised and "(signal 9)" in (step.error or ""):
        why = "it was killed, as happens when memory runs out"
        return Unknown(what, why, "Try again with more memory.", decisive=True)
    is_of_code = raised and {"ImportError", "AttributeError"}.intersection(raised.kinds)
    # A check for updates often fails in silence, before the real fault.
    is_offline = step.wanted_network and re.search(_OF_THE_NETWORK, step.error or "")
    if (is_offline or re.search(_CONFINED, step.error or "")) and not is_of_code:
        why = "it runs in a forked process here, with no network and an empty home folder"
        return Unknown(what, why, f"Import {step.subject} yourself.")
    return None


def _is_a_fault(name: str, raised: Raised, trial: Trial, snapshot: Snapshot) -> bool:
    """Whether a step would have failed however it had been written for this release."""
    member, is_guess = trial.member, name == "public names"
    if not is_guess and name not in member.steps:
        return True  # an import, or a framework's kernel
    if "WrongResultError" in raised.kinds or (re.search(_LOADER, raised.message) and not is_guess):
        return True
    if not raised.modules or name in member.gpu_steps:
        return False
    skew = skew_of(member.distribution, raised, snapshot)
    is_between_two = skew.provider not in ("", skew.asker) and _is_relied_on(skew, snapshot)
    if skew.kind != "other" and is_between_two:
        return True
    if is_guess:
        return False  # a name may belong to an optional part
    if raised.importing:
        return True
    # A package that refuses our arguments does so with a `raise` of its own.
    is_refusal = raised.is_deliberate and len(set(passed_through(raised, snapshot))) == 1
    return is_between_two and (not is_refusal or "ImportError" in raised.kinds)


def _is_relied_on(skew: Skew, snapshot: Snapshot) -> bool:
    """An absent package that the asker does not declare may be one of its optional extras."""
    asker = snapshot.distribution(skew.asker)
    declared = {need.name for need in declared_needs(asker.requires if asker else ())}
    return skew.provider in declared or snapshot.distribution(skew.provider) is not None


def _failed(step: Step, trial: Trial, snapshot: Snapshot) -> Failed:
    is_own = step.subject == trial.member.module
    member = trial.member.distribution if is_own else installed_as(step.subject, snapshot)
    error = step.error or ""
    if not step.raised:
        skew = Skew(member, member, "", "other", error)
        return Failed(
            skew, step.subject, error, step, trial, _severity(skew, step, trial), (member,)
        )
    skew = skew_of(member, step.raised, snapshot)
    names = (member, *passed_through(step.raised, snapshot), skew.asker)
    involved = tuple(dict.fromkeys(names))
    return Failed(skew, step.subject, error, step, trial, _severity(skew, step, trial), involved)


def _severity(skew: Skew, step: Step, trial: Trial) -> Severity:
    """Where a dependency's failure matters, the package that needs it fails too."""
    if trial.member.is_incidental:
        return "note" if skew.kind == "module" and not trial.member.steps else "warning"
    is_partial = step.name in trial.member.side_steps or _is_an_extra(skew, trial)
    return "warning" if trial.works_after or is_partial else "error"


def _is_an_extra(skew: Skew, trial: Trial) -> bool:
    """Whether a package with no step lacks one of its own options, other than for its tests."""
    if (
        skew.kind != "module"
        or skew.asker != skew.member
        or trial.member.steps
        or "." in skew.wanted
    ):
        return False
    needs = filter(None, map(parse_need, trial.extras))
    return any(
        need.name in (skew.provider, canonical_name(skew.wanted))
        and not re.search(r"""['"](all|dev|doc|lint|test)""", need.marker)
        for need in needs
    )
