"""What installing some distributions does to those that stay."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from cudawhy.formats.requirement import clauses, parse_need, satisfies
from cudawhy.knowledge import catalogue
from cudawhy.knowledge.libraries import TOOL_WHEELS, distribution_for, library_of, series_of
from cudawhy.knowledge.packages import opt_in_preload, traits_of
from cudawhy.model.linkage import Copy, Library, Linkage, MissingLibrary
from cudawhy.model.package import Overlap, Package
from cudawhy.model.snapshot import Snapshot
from cudawhy.model.versions import CudaVersion, release
from cudawhy.rules.subjects import needs_of

# Each of these families' distributions unpacks into the same folder.
_ONE_FOLDER = ("onnxruntime", "cupy", "mxnet")
# An extension that asks for at least this torch, and no exact one, may use its stable ABI.
_FIRST_STABLE_TORCH = (2, 9)
_TOOLKIT = "cuda-toolkit"  # a package of no files, whose extras bring each library
_CUDAS_WITH_WHEELS = [CudaVersion(major, 0) for major in (11, 12, 13)]


def after_installs(
    snapshot: Snapshot, new: Mapping[str, Package], brought: Mapping[str, Package]
) -> Snapshot:
    """`brought` are the wheels of libraries that the installer adds for `new`."""
    arriving = {**brought, **new}
    kept = (old for old in snapshot.packages if old.name not in arriving)
    staying = {old.name: _beside(old, arriving, snapshot) for old in kept}
    order = dict.fromkeys((*(old.name for old in snapshot.packages), *new))
    packages = [package for name in order if (package := new.get(name) or staying.get(name))]
    sharing = [package for package in packages if shared_folder(package.name)]
    return snapshot._replace(packages=tuple(_with_overlaps(p, sharing, new) for p in packages))


def _beside(package: Package, new: Mapping[str, Package], snapshot: Snapshot) -> Package:
    """A package that stays, without what was measured against the packages that go."""
    name = (
        package.built_for.framework if package.built_for else traits_of(package.name).companion_of
    )
    if traits_of(package.name).replaced_by in new:
        return package._replace(linkage=None)
    before, after = snapshot.package(name or ""), new.get(name or "")
    if after:
        kept = package._replace(linkage=None)
        if not before or outlives_upgrade(package, before, after):
            return kept
        if gets_its_own_back(package, after):
            return kept
        return _tied_to(kept, before, after, snapshot)
    return package._replace(linkage=package.linkage and _relinked(package, package.linkage, new))


def outlives_upgrade(extension: Package, old: Package, new: Package) -> bool:
    """With no trace of torch's C++ strings it uses the stable C interface, which only grows."""
    were_read = bool(extension.linkage) and old.cxx11_abi is not None
    uses_stable_interface = were_read and extension.cxx11_abi is None
    is_upgrade = release(new.version or "") >= release(old.version or "")
    return uses_stable_interface and is_upgrade and extension.has_cuda is False


def oldest_torch_of(extension: Package) -> tuple[int, ...]:
    """Major and minor. A wheel's lower bound is often the release that it was built against."""
    bounds = (pair for need in needs_of(extension, "torch") for pair in clauses(need.specifier))
    return max((release(v)[:2] for sign, v in bounds if sign[0] in "=>~"), default=())


def gets_its_own_back(extension: Package, new: Package) -> bool:
    """It lacks symbols beside the present torch, and `new` is the one that it names."""
    is_unresolved = extension.linkage and extension.linkage.unresolved
    return bool(is_unresolved and oldest_torch_of(extension) == release(new.version or "")[:2])


def _tied_to(extension: Package, old: Package, new: Package, snapshot: Snapshot) -> Package:
    """Compiled code that loads into the old framework is for that one, whatever it declares."""
    if not extension.built_for or not old.version or not new.version:
        return extension
    needs = [n for n in map(parse_need, extension.requires) if n and n.name == old.name]
    bounds = [bound for need in needs for _, bound in clauses(need.specifier)]
    build = catalogue.find_build(
        extension.name, extension.version or "", extension.variant, snapshot.machine.platform
    )
    declares_truly = (
        (build and build.built_with_cuda and extension.from_index is not False)
        or any(need.specifier.startswith(("==", "~=")) for need in needs)
        or any(release(bound) >= _FIRST_STABLE_TORCH for bound in bounds)
        or not all(satisfies(new.version, need.specifier) for need in needs)
    )
    if declares_truly or release(old.version)[:2] == release(new.version)[:2]:
        return extension
    return extension._replace(
        origin=extension.origin._replace(basis="inferred"),
        built_for=extension.built_for._replace(version=extension.built_for.version or old.version),
        requires=tuple(text for text in extension.requires if parse_need(text) not in needs),
    )


def _relinked(package: Package, linkage: Linkage, new: Mapping[str, Package]) -> Linkage:
    replaced = [library for library in linkage.libraries if library.winner.owner in new]
    lost = [
        MissingLibrary(library.name, "", library.stage)
        for library in replaced
        if _loses_its_name(library, new[library.winner.owner or ""])
    ]
    still_missing = (_still_missing(package, library, new) for library in linkage.missing)
    gaps = (gap for gap in linkage.unresolved if not (gap.winner and gap.winner.owner in new))
    return linkage._replace(
        libraries=tuple(library for library in linkage.libraries if library not in replaced),
        missing=(*filter(None, still_missing), *lost),
        unresolved=tuple(gaps),
    )


def _loses_its_name(library: Library, provider: Package) -> bool:
    """One distribution, nvidia-cudnn-cu12, has held both libcudnn.so.8 and libcudnn.so.9."""
    known, major = library_of(library.name), series_of(library.name)
    is_cudnn = known and known.key == "cudnn" and "cudnn" in provider.name
    return bool(is_cudnn and major and provider.version and release(provider.version)[:1] != major)


def _still_missing(
    package: Package, library: MissingLibrary, new: Mapping[str, Package]
) -> MissingLibrary | None:
    if library.is_tool:
        is_cudas = library.name.startswith(("ptxas", "libdevice"))
        return None if is_cudas and any(name.startswith(TOOL_WHEELS) for name in new) else library
    # A build that does not tell its CUDA may be served by the wheel for any that has the name.
    cudas = [package.built_with_cuda] if package.built_with_cuda else _CUDAS_WITH_WHEELS
    needs = filter(None, (parse_need(distribution_for(library.name, c) or "") for c in cudas))
    need = next((one for one in needs if one.name in new or _TOOLKIT in new), None)
    provider = new.get(need.name) or new.get(_TOOLKIT) if need else None
    if not need or not provider:
        return library
    if (
        provider.name == need.name
        and provider.version
        and not satisfies(provider.version, need.specifier)
    ):
        return library
    if not opt_in_preload(package.name, package.version):
        # Only a package that asks for NVIDIA's wheels looks into them.
        asks = any(text.startswith(("nvidia", _TOOLKIT)) for text in package.requires)
        asks = asks or bool(traits_of(package.name).same_version_as)  # JAX's plugin asks for it
        if asks:
            return None
    return library._replace(
        elsewhere=(Copy(f"{provider.name}: {library.name}", owner=provider.name),)
    )


def _with_overlaps(
    package: Package, packages: Sequence[Package], new: Mapping[str, Package]
) -> Package:
    folder = shared_folder(package.name)
    rivals = [
        Overlap(other.name, folder, _winner(package.name, other.name, new))
        for other in packages
        if folder
        and other is not package
        and shared_folder(other.name) == folder
        and (package.name in new or other.name in new)
    ]
    measured = (overlap for overlap in package.overlaps if overlap.other not in new)
    return package._replace(overlaps=(*measured, *rivals))


def _winner(one: str, other: str, new: Mapping[str, Package]) -> str | None:
    """The later install overwrites the earlier. Within one install, either may win."""
    arriving = [name for name in (one, other) if name in new]
    return arriving[0] if len(arriving) == 1 else None


def shared_folder(name: str) -> str:
    """The folder that it has in common with its rivals; empty if it has none."""
    family = traits_of(name).family
    if family in _ONE_FOLDER:
        return f"{family}/"
    wheel = re.fullmatch(r"nvidia-(.+)-cu1[12]", name) or re.fullmatch(
        r"nvidia-(cudnn|nccl)-cu\d+", name
    )
    return f"nvidia/{wheel[1].replace('-', '_')}/" if wheel else ""
