"""The one place where a Snapshot changes, and only by what an action is known to do."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from cudawhy.formats.requirement import parse_need
from cudawhy.knowledge.catalogue import as_package, family_of
from cudawhy.knowledge.packages import is_vendor
from cudawhy.model.action import Action, InstallBuild, Rebuild, Remove
from cudawhy.model.build import Build
from cudawhy.model.evidence import Origin
from cudawhy.model.linkage import Linkage
from cudawhy.model.package import Damage, Package
from cudawhy.model.plan import Pick
from cudawhy.model.snapshot import Snapshot
from cudawhy.plan.simulate.installs import after_installs
from cudawhy.plan.simulate.inventory import relisted
from cudawhy.plan.simulate.search_paths import after_search_change, relinked

PLANNED = Origin("the plan", "assumed")


def simulate(snapshot: Snapshot, actions: Iterable[Action]) -> Snapshot:
    """Installs happen together, as in one run of the installer, and after the removals."""
    given = list(actions)
    for action in given:
        if isinstance(action, Remove):
            snapshot = _without(snapshot, action.names)
        elif isinstance(action, Rebuild):  # the rules cannot judge what is not built yet
            snapshot = _without(snapshot, (action.package.name,))
    installs = [action for action in given if isinstance(action, InstallBuild)]
    snapshot = _installed(snapshot, installs) if installs else snapshot
    for action in given:
        snapshot = after_search_change(snapshot, action)
    removed = {name for one in given if isinstance(one, Remove) for name in one.names}
    return relisted(snapshot, [one.pick for one in installs], removed)


def install_of(build: Build, pick: Pick) -> InstallBuild:
    """The installer brings what a build requires; system libraries need their own action."""
    return InstallBuild(pick, as_package(build)._replace(linkage=Linkage()), build.requires)


def pin_of(pick: Pick) -> InstallBuild:
    return InstallBuild(pick, Package(pick.name, pick.version, PLANNED))


def _without(snapshot: Snapshot, names: Sequence[str]) -> Snapshot:
    """A package that shared files with one of these is left without them."""

    def bereft(package: Package) -> Package:
        shared = [overlap for overlap in package.overlaps if overlap.other in names]
        lost = (Damage(overlap.path, "it is missing") for overlap in shared)
        others = tuple(overlap for overlap in package.overlaps if overlap not in shared)
        return package._replace(overlaps=others, damage=(*package.damage, *lost))

    kept = (package for package in snapshot.packages if package.name not in names)
    return snapshot._replace(packages=tuple(map(bereft, kept)))


def _installed(snapshot: Snapshot, installs: Sequence[InstallBuild]) -> Snapshot:
    for install in installs:
        snapshot = snapshot if install.result else _restored(snapshot, install.pick.name)
    # jax's extra replaces jaxlib and the plugin, and the catalogue's row stands for all of them.
    parts = {family_of(one.result.name) for one in installs if one.result} & {"jax"}
    own = (
        (p for p in snapshot.packages if family_of(p.name) not in parts)
        if parts
        else snapshot.packages
    )
    snapshot = snapshot._replace(packages=tuple(own))
    new = {install.result.name: install.result for install in installs if install.result}
    needs = filter(None, map(parse_need, (text for one in installs for text in one.brings)))
    brought = {
        need.name: Package(need.name, None, PLANNED)
        for need in needs
        if is_vendor(need.name) or need.name == "cuda-toolkit"
    }
    return after_installs(snapshot, new, brought)


def _restored(snapshot: Snapshot, name: str) -> Snapshot:
    """Its files are whole again, for every package that looked for one of them."""
    damaged = snapshot.package(name)
    if not damaged:
        return snapshot
    files = {damage.path.rpartition("/")[2] for damage in damaged.damage}

    def with_files(linkage: Linkage) -> Linkage:
        return linkage._replace(missing=tuple(m for m in linkage.missing if m.name not in files))

    return relinked(snapshot.with_package(damaged._replace(damage=())), with_files)
