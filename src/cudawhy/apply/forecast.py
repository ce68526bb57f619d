"""A Snapshot as it would be once an installer has brought some distributions."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from cudawhy.apply.installer import Arrival
from cudawhy.formats.markers import Runtime, declared_on
from cudawhy.formats.requirement import declared_needs, parse_need
from cudawhy.knowledge import catalogue
from cudawhy.knowledge.packages import is_vendor, traits_of
from cudawhy.model.action import InstallBuild
from cudawhy.model.build import Build
from cudawhy.model.evidence import Origin, Unknown
from cudawhy.model.installed import BrokenImport, Installed
from cudawhy.model.package import Package
from cudawhy.model.plan import Pick
from cudawhy.model.snapshot import Snapshot
from cudawhy.model.versions import CudaVersion, release
from cudawhy.plan.simulate import simulate

_DRY_RUN = Origin("the installer's dry run", "reported")


def after_install(snapshot: Snapshot, arrivals: Sequence[Arrival]) -> Snapshot:
    relevant = [arrival for arrival in arrivals if _is_of_stack(arrival.name, snapshot)]
    builds = {arrival.name: _build(arrival, snapshot.machine.platform) for arrival in relevant}
    new = {arrival.name: _package(arrival, builds[arrival.name]) for arrival in relevant}
    installs = (InstallBuild(Pick(name, "", None, name), one) for name, one in new.items())
    changed = simulate(snapshot, installs)
    present = {one.name for one in arrivals} | {one.name for one in changed.packages}
    unknowns = (
        _libraries_unknown(new[name], build, present) if build else _not_catalogued(new[name])
        for name, build in builds.items()
    )
    return changed._replace(
        unknowns=(*snapshot.unknowns, *filter(None, unknowns)),
        installed=_installed(snapshot, arrivals) if snapshot.installed else (),
        broken_imports=tuple(
            one for one in snapshot.broken_imports if _stays(one, snapshot, arrivals)
        ),
    )


def _stays(broken: BrokenImport, snapshot: Snapshot, arrivals: Sequence[Arrival]) -> bool:
    """It was read from files that the install leaves alone. Any newcomer may have a lost module."""
    sides = (broken.member, broken.asker, broken.provider)
    return not any(
        one.name in sides or not (broken.provider or snapshot.distribution(one.name))
        for one in arrivals
    )


def _installed(snapshot: Snapshot, arrivals: Sequence[Arrival]) -> tuple[Installed, ...]:
    entries = {one.name: one for one in snapshot.installed}
    entries.update((arrival.name, _entry(arrival, snapshot)) for arrival in arrivals)
    return tuple(entries.values())


def _entry(arrival: Arrival, snapshot: Snapshot) -> Installed:
    """uv does not say what an arrival requires, but an installer meets that by itself."""
    lines: Iterable[str] = arrival.requires or ()
    if snapshot.interpreter:
        lines = declared_on(lines, Runtime(snapshot.machine.platform, snapshot.interpreter.version))
    requires = tuple(line for line in lines if "extra" not in line.partition(";")[2])
    names = (arrival.name, *(need.name for need in declared_needs(requires)))
    is_used = any(name == "numpy" or traits_of(name).family for name in names)
    old = snapshot.distribution(arrival.name) or Installed(arrival.name, "")
    role = "used" if is_used else old.role
    return old._replace(
        version=arrival.version, role=role, requires=requires, from_index=not arrival.url
    )


def _is_of_stack(name: str, snapshot: Snapshot) -> bool:
    traits = traits_of(name)
    is_known = traits.family or traits.companion_of or catalogue.family_of(name) or is_vendor(name)
    return bool(is_known or name == "numpy" or snapshot.package(name))


def _build(arrival: Arrival, platform: str) -> Build | None:
    if arrival.url and "+" not in arrival.version:  # a file may hold any build of a version
        return None
    found = catalogue.find_build(arrival.name, arrival.version, None, platform)
    if found or catalogue.family_of(arrival.name) != "cudnn":
        return found
    # A cuDNN between two releases with the same targets has those too.
    known = [build for build in catalogue.builds("cudnn", platform) if build.name == arrival.name]
    for newer, older in zip(known, known[1:]):
        is_between = release(older.version) < release(arrival.version) < release(newer.version)
        if is_between and older.targets == newer.targets:
            return older._replace(version=arrival.version)
    return None


def _package(arrival: Arrival, build: Build | None) -> Package:
    if build:
        return catalogue.as_package(build)
    version, _, local = arrival.version.partition("+")
    cuda = CudaVersion.of_variant(local)
    return Package(
        arrival.name,
        version or None,
        _DRY_RUN,
        variant=local if cuda or local == "cpu" else None,
        has_cuda=False if local == "cpu" else True if cuda else None,
        built_with_cuda=cuda,
        requires=arrival.requires or (),
        from_index=not arrival.url,
    )


def _not_catalogued(package: Package) -> Unknown | None:
    traits = traits_of(package.name)
    is_build = traits.family or traits.companion_of or catalogue.family_of(package.name)
    if not is_build or traits.gpu_is_optional:
        return None
    why = f"it is not in the catalogue, which dates from {catalogue.catalogue_date()}"
    how = "`cudawhy inspect` reads its wheel, and `cudawhy check` reads it once it is installed."
    return Unknown(f"which GPUs and drivers {package.label} suits", why, how, decisive=True)


def _libraries_unknown(package: Package, build: Build, present: set[str]) -> Unknown | None:
    needs = (need.name for need in map(parse_need, build.requires) if need and build.extras)
    lacks_extras = any(
        name.startswith(("nvidia", "cuda")) and name not in present for name in needs
    )
    if not lacks_extras and not build.system_libraries:
        return None
    how = "`cudawhy check` tells once it is installed."
    if lacks_extras:
        how = f"{build.name}[{','.join(build.extras)}] brings them."
    what = f"whether {package.label} would find its CUDA libraries"
    return Unknown(what, "this install does not bring them all", how, decisive=True)
