"""Installs a NumPy that every package can use, or else extensions that can use this one."""

from __future__ import annotations

from collections.abc import Iterator

from cudawhy.formats.requirement import Need, can_agree
from cudawhy.model.action import InstallBuild
from cudawhy.model.package import Package
from cudawhy.model.plan import Pick
from cudawhy.plan import pins
from cudawhy.plan.draft import Draft
from cudawhy.plan.mend.ranges import all_needs, declared_range, range_pick, within
from cudawhy.plan.search import family
from cudawhy.plan.simulate import PLANNED, pin_of
from cudawhy.plan.validated import is_nameable


def numpy_1_for(draft: Draft, why: str = "") -> Pick | None:
    return pins.numpy_1_pick(declared_range(draft, "numpy"), draft.setting.python, why)


def mend_numpy(draft: Draft) -> Draft:
    numpy, snapshot = draft.snapshot.package("numpy"), draft.snapshot
    old = next(_needing_numpy_1(draft), None)
    would_get_2 = (
        not numpy and snapshot.packages_complete and pins.can_get_numpy_2(draft.setting.python)
    )
    if not old:
        return _numpy_in_range(draft)
    if not (numpy or would_get_2):
        return draft
    pick = numpy_1_for(draft, f"{old.name} was built for NumPy 1" if is_nameable(old) else "")
    if not pick:
        return _forward(draft, draft.blamed("built-for-numpy-1"))
    return draft.doing(pin_of(pick._replace(replaces=numpy.label if numpy else None)))


def _numpy_in_range(draft: Draft) -> Draft:
    refusing = [p for p in draft.blamed("numpy-out-of-range") if is_nameable(p)]
    specifier, numpy = declared_range(draft, "numpy"), draft.snapshot.package("numpy")
    if not refusing or not specifier:
        return draft
    if not can_agree((specifier,)):
        return _forward(draft, [p for p in refusing if _wants_older(p, numpy)])
    need = within(Need("numpy"), specifier)
    pick = range_pick(need, f"{refusing[0].name} needs it", numpy.label if numpy else None)
    mended = draft.doing(pin_of(pick))
    return draft if mended.errors("numpy-abi") else mended


def _wants_older(package: Package, numpy: Package | None) -> bool:
    own = pins.joint_specifier("numpy", all_needs([package]))
    return bool(numpy and numpy.version and not can_agree((own, f">={numpy.version}")))


def _forward(draft: Draft, old: list[Package]) -> Draft:
    """Later releases of the extensions. The catalogue's frameworks are moved by `mend_builds`."""
    installs = []
    for package in filter(is_nameable, old):
        later = Need(package.name, specifier=f">{package.version}")
        need = within(later, declared_range(draft, package.name))
        is_published = package.version and package.from_index is not False
        if is_published and not family(package.name) and can_agree((need.specifier,)):
            why = "NumPy cannot go back, so it needs a release for this NumPy"
            pick = range_pick(need, why, package.label)
            installs.append(InstallBuild(pick, Package(package.name, None, PLANNED)))
    return draft.doing(*installs) if installs else draft


def _needing_numpy_1(draft: Draft) -> Iterator[Package]:
    yield from draft.blamed("built-for-numpy-1")
    if not draft.snapshot.package("numpy"):  # a new build may draw it in
        picked = {pick.name for pick in draft.picks}
        yield from (p for p in draft.snapshot.packages if p.numpy_abi == 1 and p.name in picked)
