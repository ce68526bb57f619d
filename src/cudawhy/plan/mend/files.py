"""Installs again what is damaged, or what another distribution has overwritten."""

from __future__ import annotations

from cudawhy.model.action import InstallBuild, Remove
from cudawhy.model.package import Package
from cudawhy.model.plan import Pick
from cudawhy.plan.draft import Draft
from cudawhy.plan.findable import finding_wheels
from cudawhy.plan.fit import cudnn_need
from cudawhy.plan.installs import pick_of
from cudawhy.plan.simulate import install_of
from cudawhy.plan.validated import is_nameable


def mend_overlaps(draft: Draft) -> Draft:
    for name in dict.fromkeys(found.subject for found in draft.errors("files-overwritten")):
        package = draft.snapshot.package(name)
        if not package or not package.overlaps:
            continue  # removed in favour of a third
        rivals = [
            p for p in draft.snapshot.packages if p.name in {o.other for o in package.overlaps}
        ]
        why = f"removing {rivals[0].name} takes their shared files with it"
        pick = same_again(draft, package, why) if all(map(is_nameable, rivals)) else None
        if pick:
            draft = draft.doing(Remove(tuple(rival.name for rival in rivals)), InstallBuild(pick))
            draft = _with_its_libraries(draft, name, why)
    return draft


def _with_its_libraries(draft: Draft, name: str, why: str) -> Draft:
    """The GPU package never ran beside its rival, so its libraries may never have been missed."""
    package = draft.snapshot.package(name)
    row = draft.row_of(package) if package else None
    if not package or not row or not row.extras or draft.collides(row):
        return draft
    cudnn = cudnn_need(row)
    has_all = package.linkage and package.linkage.libraries and not package.linkage.missing
    if has_all or (cudnn and not package.linkage and draft.snapshot.package(cudnn.name)):
        return draft
    pick = pick_of(row, draft.setting.python)._replace(why=f"{why}; the extras bring its libraries")
    draft = draft.doing(install_of(row, pick))
    return draft.asking(*finding_wheels(name, package.version, draft.snapshot))


def mend_damage(draft: Draft) -> Draft:
    for package in draft.blamed("file-missing", "file-damaged"):
        pick = same_again(draft, package, "its files are damaged") if package.damage else None
        draft = draft.doing(InstallBuild(pick)) if pick else draft
    return draft


def same_again(draft: Draft, package: Package, why: str) -> Pick | None:
    """The very build that is installed; None where no index is known to have it."""
    if not package.version or package.editable or not is_nameable(package):
        return None
    row = draft.row_of(package)
    if package.installer in ("conda", "system") or (not row and not package.variant):
        pick = Pick(package.name, package.version, None, f"{package.name}=={package.version}")
        is_obtainable = package.from_index is not False or package.installer in ("conda", "system")
        return pick._replace(reinstall=True, why=why) if is_obtainable else None
    if not row:
        return None
    return pick_of(row._replace(extras=()), draft.setting.python)._replace(reinstall=True, why=why)
