"""Swaps frameworks and their companions for builds that pass the rules."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice

from cudawhy.knowledge.catalogue import as_package
from cudawhy.knowledge.packages import is_vendor
from cudawhy.model.action import InstallBuild, Rebuild, Remove
from cudawhy.model.build import Build
from cudawhy.model.package import Package
from cudawhy.model.plan import Pick
from cudawhy.model.words import listed
from cudawhy.plan.draft import Draft
from cudawhy.plan.findable import finding_wheels
from cudawhy.plan.mend.candidates import COMPANIONS, KEPT, Candidates, members
from cudawhy.plan.mend.extensions import stranded
from cudawhy.plan.mend.libraries import hold_cudnn
from cudawhy.plan.mend.plugins import mend_plugin
from cudawhy.plan.mend.ranges import all_needs
from cudawhy.plan.mend.supply import with_wheels
from cudawhy.plan.metadata_gaps import picks_for
from cudawhy.plan.search import Choice, clash, family
from cudawhy.plan.simulate import install_of
from cudawhy.plan.system_libraries import supply_fix
from cudawhy.plan.validated import is_nameable

_TRIALS = 12
_MENDED_HERE = (
    "arch-unsupported",
    "driver-too-old",
    "cpu-only-build",
    "companion-mismatch",
    "system-library-too-old",
)
_WHY = {
    "arch-unsupported": "it has code for the GPU",
    "driver-too-old": "the driver runs it",
    "cpu-only-build": "it is built with CUDA",
    "system-library-too-old": "it runs on this glibc",
    "library-missing": "it uses the CUDA that is installed",
    "numpy-abi": "it is built for NumPy 2",
}


def mend_builds(draft: Draft) -> Draft:
    """Each framework on its own, so that one without a cure does not hold up the others."""
    draft = mend_plugin(draft)
    failing = sorted(_at_fault(Candidates.of(draft)))
    leads = ("torch" if name in COMPANIONS else name for name in failing)
    for lead in dict.fromkeys(leads):
        candidates = Candidates.of(draft)
        mended = _mended(candidates, lead)
        if not mended and any(name not in (lead, *COMPANIONS) for name in candidates.kept):
            mended = _mended(candidates._replace(may_collide=True), lead)
        draft = mended or draft
    return draft


def _at_fault(candidates: Candidates) -> set[str]:
    mismatched = (family(package.name) for package in candidates.draft.blamed("companion-mismatch"))
    return candidates.unfit.union(filter(None, mismatched))


def _mended(candidates: Candidates, lead: str) -> Draft | None:
    draft = candidates.draft
    if lead not in candidates.kept and not draft.snapshot.packages_complete:
        return None
    companions = [name for name in COMPANIONS if lead == "torch" and name in candidates.kept]
    # An extension with no build that suits is left to be rebuilt, the most dispensable first.
    for number in range(len(companions), -1, -1):
        best = _first_accepted(candidates, lead, (lead, *companions[:number]))
        if best and number and lead not in candidates.unfit and _size(best, draft) > (0, 1):
            # Where an install has swapped torch under its companions, torch should go back.
            other = _first_accepted(candidates, lead, (*companions[:number], lead))
            best = other if other and _size(other, draft) < _size(best, draft) else best
        if best:
            return best
    return None


def _size(after: Draft, before: Draft) -> tuple[int, int]:
    by_hand = len(after.rebuilds) + len(after.blamed("companion-mismatch"))
    return by_hand, len(after.picks) - len(before.picks)


def _first_accepted(candidates: Candidates, lead: str, order: Sequence[str]) -> Draft | None:
    at_fault = _at_fault(candidates)
    for found in islice(candidates.choices(order), _TRIALS):
        choice = tuple(sorted(found, key=lambda build: family(build.name) != lead))
        is_a_change = any(build.source != KEPT for build in choice)
        if is_a_change and any(family(build.name) in at_fault for build in choice):
            changed = _swapped(candidates, choice)
            if _is_accepted(candidates.draft, changed, choice):
                return changed
    return None


def _is_accepted(before: Draft, after: Draft, choice: Choice) -> bool:
    """Each failing rule passes, which undecided does not, and nothing that worked stops."""

    def key(cause: str, subject: str) -> tuple[str, str]:
        return cause, family(subject) or subject

    failed = {key(found.cause, found.subject) for found in before.errors(*_MENDED_HERE)}
    failing = {key(found.cause, found.subject) for found in after.errors(*_MENDED_HERE)}
    open_ended = {key(question.cause, question.subject) for question in after.diagnosis.open}
    # Of a build that stays, only its agreement with the others is at stake here.
    is_ours = {
        key(cause, build.name)
        for build in choice
        for cause in (("companion-mismatch",) if build.source == KEPT else _MENDED_HERE)
    } & (failed | failing)
    had = {(found.code, found.subject) for found in before.diagnosis.problems}
    is_worse = any(
        found.cause == "companion-mismatch" and (found.code, found.subject) not in had
        for found in after.diagnosis.problems
    )
    return not (
        is_ours & (failing | open_ended) or failing - failed or is_worse or after.diagnosis.crashes
    )


def _swapped(candidates: Candidates, choice: Choice) -> Draft:
    draft = candidates.draft
    new = [build for build in choice if build.source != KEPT]
    old = [package for build in new for package in members(draft, family(build.name) or "")]
    chosen = {family(build.name) for build in choice}
    beside = (*choice, *(build for name, build in candidates.kept.items() if name not in chosen))
    installs = []
    for build in new:
        pick, *libraries = picks_for(build, draft.setting.python, beside=beside)
        installs += [install_of(build, _explained(pick, draft, build, choice))]
        installs += map(InstallBuild, libraries)
    removals = [p.name for p in old if not _is_overwritten(p, new)]
    removals += _stale_libraries(draft, old, new)
    lost = list(_stranded(draft, choice)) if choice[0].source != KEPT else []
    changed = draft.doing(Remove(tuple(removals)), *map(Rebuild, lost), *installs)
    for build in new:
        changed = _with_libraries(changed, build, _lacking(draft, build))
    return hold_cudnn(changed.noting(*_notes(candidates, choice)), all_needs(map(as_package, new)))


def _stranded(draft: Draft, choice: Choice) -> Iterator[Package]:
    before = next(iter(members(draft, family(choice[0].name) or "")), None)
    settled = [p.name for build in choice for p in members(draft, family(build.name) or "")]
    return stranded(draft.snapshot, before, as_package(choice[0]), settled)


def _is_overwritten(package: Package, new: Sequence[Build]) -> bool:
    """Whether installing `new` replaces it anyway. JAX's parts go with its extra."""
    for build in new:
        parts = [f"jax-{extra}-{part}" for extra in build.extras for part in ("plugin", "pjrt")]
        if package.name == build.name or (
            build.name == "jax" and package.name in ("jaxlib", *parts)
        ):
            return True
    return False


def _stale_libraries(draft: Draft, old: Sequence[Package], new: Sequence[Build]) -> list[str]:
    """NVIDIA's wheels for the CUDA that is being left. Their files collide with the new ones'."""
    rest = [p for p in draft.snapshot.packages if p not in old and not is_vendor(p.name)]
    cudas = [
        *(p.built_with_cuda for p in rest if family(p.name)),
        *(b.built_with_cuda for b in new),
    ]
    in_use = {cuda.major for cuda in cudas if cuda}
    left = {p.built_with_cuda.major for p in old if p.built_with_cuda} - in_use
    still_needed = {need.name for need in all_needs(rest)}
    return [
        package.name
        for package in draft.snapshot.packages
        if package.name.startswith("nvidia-")
        and package.name.endswith(tuple(f"-cu{major}" for major in left))
        and package.name not in still_needed
        and package.installer not in ("conda", "system")
        and is_nameable(package)
    ]


def _explained(pick: Pick, draft: Draft, build: Build, choice: Choice) -> Pick:
    installed = members(draft, family(build.name) or "")
    if not installed:
        return pick._replace(why="the other builds need it")
    old, names = installed[0], {package.name for package in installed}
    causes = [found.cause for found in draft.errors() if found.subject in names]
    why = next((_WHY[cause] for cause in causes if cause in _WHY), "")
    lead = choice[0]
    if not why and build is not lead:
        why = (
            f"it is made for {lead.name} {lead.version}"
            if lead.version.replace(".", "").isalnum()
            else ""
        )
    # Nothing in the version tells the installer that this is another build.
    looks_same = old.name == build.name and old.version == build.version and not build.local
    is_other = old.from_index is False or old.built_for_python or build.index_url or build.url
    return pick._replace(
        reinstall=bool(looks_same and (is_other or family(build.name) in draft.suspected)),
        replaces=old.label if old.version or old.origin.basis != "assumed" else None,
        why=why or "it suits the packages around it",
    )


def _lacking(draft: Draft, build: Build) -> list[str]:
    linkages = [package.linkage for package in draft.snapshot.packages if package.linkage]
    found = {lib.name for linkage in linkages for lib in linkage.libraries if not lib.winner.owner}
    return [name for name in build.system_libraries if name not in found]


def _with_libraries(draft: Draft, build: Build, lacking: Sequence[str]) -> Draft:
    if lacking:
        package = as_package(build)
        by_hand = supply_fix(package, lacking, draft.setting, draft.snapshot)
        draft = with_wheels(draft, package, lacking) or draft.asking(by_hand)
    finding = finding_wheels(build.name, build.version, draft.snapshot) if build.extras else []
    return draft.asking(*finding)


def _notes(candidates: Candidates, choice: Choice) -> Iterator[str]:
    chosen = {family(build.name) for build in choice}
    new = [build for build in choice if build.source != KEPT]
    for name, other in candidates.kept.items():
        is_bystander = name not in chosen and name not in (*candidates.unfit, *COMPANIONS)
        rival = (
            next((build for build in new if clash(build, other)), None) if is_bystander else None
        )
        if rival and other.built_with_cuda:
            yield (
                f"{name} and the new {rival.name} want different CUDA libraries, so this may break "
                f"{name}. `cudawhy solve {rival.name} {name}` looks for a pair; or keep them apart."
            )
    setting = candidates.draft.setting
    facts = (
        ("GPU", setting.capabilities),
        ("driver", all(machine.driver for machine in setting.machines)),
        ("Python version", setting.python),
    )
    if unknown := [name for name, known in facts if not known]:
        yield f"Picked without knowing the {listed(unknown)}; confirm with `cudawhy check`."
