"""Installs a NumPy that every package can use, or else extensions that can use this one."""

from __future__ import annotations

from collections.abc import Iterator

from cudawhy.formats.requirement import Need, can_agree
from cudawhy.model.action import InstallBuild
from cudawhy.model.package import Package
from cudawhy.model.plan import Pick
from cudawhy.model.versions import release
from cudawhy.plan import pins
from cudawhy.plan.draft import Draft
from cudawhy.plan.mend.ranges import all_needs, range_pick, within_ranges
from cudawhy.plan.search import family
from cudawhy.plan.simulate import PLANNED, pin_of
from cudawhy.plan.validated import is_nameable


def numpy_1_for(draft: Draft, why: str = "") -> Pick | None:
    need = _range(draft)
    return need and pins.numpy_1_pick(need.specifier, draft.setting.python, why)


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
        return _other_releases(draft, draft.blamed("built-for-numpy-1"))
    return draft.doing(pin_of(pick._replace(replaces=numpy.label if numpy else None)))


def _range(draft: Draft) -> Need | None:
    """What the packages declare, and what their binaries need."""
    floors = (f">={p.least_numpy}" for p in draft.snapshot.packages if p.least_numpy)
    return within_ranges(draft, Need("numpy", specifier=",".join(floors)))


def _numpy_in_range(draft: Draft) -> Draft:
    refusing = list(
        filter(is_nameable, draft.blamed("numpy-out-of-range", "built-for-newer-numpy"))
    )
    need, numpy = _range(draft), draft.snapshot.package("numpy")
    if not refusing or not numpy:
        return draft
    if need and need.specifier:
        why = f"{refusing[0].name} needs it"
        # Beside NumPy 1, any extension may be one that NumPy 2 would break.
        same_major = numpy_1_for(draft, why) if release(numpy.version or "") < (2,) else None
        pick = (same_major or range_pick(need, why))._replace(replaces=numpy.label)
        mended = draft.doing(pin_of(pick))
        if not mended.errors("numpy-abi"):
            return mended
    return _other_releases(draft, refusing)


def _other_releases(draft: Draft, unfit: list[Package]) -> Draft:
    """Of the extensions, since NumPy must stay. `mend_builds` moves the catalogue's frameworks."""
    numpy, installs = draft.snapshot.package("numpy"), []
    if not numpy or not numpy.version or not is_nameable(numpy):
        return draft
    for package in filter(is_nameable, unfit):
        sign = ">" if _is_older_than(package, numpy.version) else "<"
        need = within_ranges(draft, Need(package.name, specifier=f"{sign}{package.version}"))
        if (
            need
            and package.version
            and package.from_index is not False
            and not family(package.name)
        ):
            why = f"other packages need this NumPy, so it takes a release for {numpy.label}"
            pick = range_pick(need, why, package.label)
            installs.append(InstallBuild(pick, Package(package.name, None, PLANNED)))
    held = range_pick(Need("numpy", specifier=f"=={numpy.version}"), "as now")
    return draft.doing(*installs, InstallBuild(held)) if installs else draft


def _is_older_than(package: Package, numpy: str) -> bool:
    own = pins.joint_specifier("numpy", all_needs([package]))
    is_left_behind = package.numpy_abi == 1 and release(numpy) >= (2,)
    return is_left_behind or not can_agree((own, f">={numpy}"))


def _needing_numpy_1(draft: Draft) -> Iterator[Package]:
    yield from draft.blamed("built-for-numpy-1")
    if not draft.snapshot.package("numpy"):  # a new build may draw it in
        picked = {pick.name for pick in draft.picks}
        yield from (p for p in draft.snapshot.packages if p.numpy_abi == 1 and p.name in picked)
