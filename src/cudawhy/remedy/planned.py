"""A plan in one or two sentences, as the remedy of the problems that it mends."""

from __future__ import annotations

from collections.abc import Sequence

from cudawhy.knowledge.packages import is_vendor
from cudawhy.model.place import Place
from cudawhy.model.plan import Pick
from cudawhy.model.words import listed
from cudawhy.plan.mend.extensions import is_wheel_only
from cudawhy.plan.repair import Repair
from cudawhy.remedy.dialects.installers import IN_DOCKERFILE, RESTART


def plan_words(repair: Repair, place: Place, verb: str = "Install") -> str:
    draft, sentences = repair.end, []
    builds = [_named(pick) for pick in draft.picks if not _is_incidental(pick, draft.picks)]
    gone = [name for name in draft.removals if not is_vendor(name)]
    if repair.other_python:
        sentences.append(f"Make a new environment with Python {repair.other_python}.")
    if builds:
        place_of_old = f" in place of {listed(gone)}" if gone else ""
        sentences.append(f"{verb} {listed(builds, most=5)}{place_of_old}.")
    if draft.rebuilds:
        names = listed((package.name for package in draft.rebuilds), most=4)
        torch = draft.snapshot.package("torch")
        made_for = f" for {torch.label}" if torch and torch.version else " for this torch"
        other_way = "" if all(map(is_wheel_only, draft.rebuilds)) else ", or compile it again"
        get = "Then get" if builds else "Get"
        sentences.append(f"{get} a wheel of {names} that was built{made_for}{other_way}.")
    sentences += [fix.say for fix in draft.fixes]
    if draft.picks and place.is_throwaway:
        sentences.append(IN_DOCKERFILE)
    elif draft.picks and place.is_notebook:
        sentences.append(RESTART)
    if repair.assumed:
        sentences.append(f"This assumes {listed(repair.assumed)}, which the log does not show.")
    return " ".join(sentences)


def _named(pick: Pick) -> str:
    if not pick.variant and "==" not in pick.requirement:
        return pick.requirement
    name = pick.requirement.partition("=")[0] if "[" in pick.requirement else pick.name
    variant = f" ({pick.variant})" if pick.variant and not _shows_variant(name, pick) else ""
    return (
        f"{name} {pick.version}{variant}{' again' if pick.reinstall and not pick.replaces else ''}"
    )


def _shows_variant(name: str, pick: Pick) -> bool:
    return (pick.variant or "") in name.replace("cuda", "cu") or (pick.variant or "") in name


def _is_incidental(pick: Pick, picks: Sequence[Pick]) -> bool:
    """What stays, or one of the many wheels of libraries that come with a framework."""
    if pick.why == "as now" and len(picks) > 1:  # named only so that the installer leaves it
        return True
    has_framework = not all(is_vendor(other.name) for other in picks)
    return has_framework and is_vendor(pick.name) and "cudnn" not in pick.name
