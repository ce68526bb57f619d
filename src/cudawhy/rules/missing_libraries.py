"""Is every library that a package loads there to be found?"""

from __future__ import annotations

import posixpath
from collections.abc import Iterator, Sequence

from cudawhy.formats.requirement import parse_need
from cudawhy.knowledge.codes import problem
from cudawhy.knowledge.libraries import (
    cuda_majors_of,
    distribution_for,
    is_driver_library,
    library_of,
    series_of,
)
from cudawhy.knowledge.packages import framework_providing, is_vendor, opt_in_preload, traits_of
from cudawhy.model.details.packages import MissingLibraries
from cudawhy.model.evidence import Evidence, Origin
from cudawhy.model.linkage import MissingLibrary
from cudawhy.model.package import Package
from cudawhy.model.problem import Open, Outcome, Problem, Refuted, Severity
from cudawhy.model.snapshot import Snapshot
from cudawhy.rules.companion import mismatch
from cudawhy.rules.subjects import framework_name, framework_of, in_file, judged_packages

_CAUSE = "library-missing"
_PRELOAD = "library-needs-preload"
_CUDA_TOOLS = ("ptxas", "libdevice")
_VISUAL_CXX = ("msvcp", "vcruntime", "vcomp", "concrt")


def libraries_found(snapshot: Snapshot) -> Iterator[Outcome]:
    damaged = {posixpath.basename(d.path) for p in snapshot.packages for d in p.damage}
    for package in judged_packages(snapshot):
        if package.has_cuda and not package.was_linked:
            yield Open(_CAUSE, package.name, "which libraries load", ("cudawhy", "check"))
        if not package.linkage:
            continue
        absent = [library for library in package.linkage.missing if library.name not in damaged]
        missing = _unexplained(package, absent, snapshot)
        if package.was_linked and not any(library.stage != "lazy" for library in missing):
            yield Refuted(_CAUSE, package.name, f"every library that {package.name} needs is found")
        groups: dict[str, list[MissingLibrary]] = {}
        lent = _lent_by_torch(package, missing, snapshot)
        for library in missing:
            code = _PRELOAD if library.name in lent else _code(package, library, snapshot)
            groups.setdefault(code, []).append(library)
        for code, libraries in groups.items():
            yield _problem(code, package, libraries, snapshot)


def _unexplained(
    package: Package, missing: Sequence[MissingLibrary], snapshot: Snapshot
) -> list[MissingLibrary]:
    """Leaves out what the driver brings, and what another rule traces to a deeper cause."""
    framework = framework_of(package, snapshot)
    clash = framework and mismatch(package, framework)
    if (clash and clash.severity == "error") or (framework_name(package) and not framework):
        return []
    frameworks_own = framework.linkage.missing if framework and framework.linkage else ()
    elsewhere_blamed = {library.name for library in frameworks_own}
    # Of other libraries, an unknown package may hold several variants and load only one.
    is_understood = bool(traits_of(package.name).family or package.code or package.is_traced)
    return [
        library
        for library in missing
        if not is_driver_library(library.name)
        and library.name not in elsewhere_blamed
        and not (framework and framework_providing(library.name))
        and (
            library.is_tool
            or library_of(library.name)
            or (is_understood and library.stage != "lazy")
        )
    ]


def _lent_by_torch(
    package: Package, missing: Sequence[MissingLibrary], snapshot: Snapshot
) -> set[str]:
    """The libraries that are found once torch is imported, if that leaves nothing vital out."""
    torch = snapshot.package("torch")
    if not torch or not torch.linkage or package is torch or not package.was_linked:
        return set()
    loaded = {library.name for library in torch.linkage.libraries if library.stage == "import"}
    lent = {
        library.name
        for library in missing
        if library.elsewhere and (library.name in loaded or library.elsewhere[0].via == "loaded")
    }
    return lent if all(m.name in lent or m.stage == "lazy" for m in missing) else set()


def _code(package: Package, library: MissingLibrary, snapshot: Snapshot) -> str:
    name = library.name.lower()
    if library.is_tool and name.startswith(_CUDA_TOOLS):
        return "cuda-tool-missing"
    if library.is_tool or (package.is_plain and not library_of(name) and not library.elsewhere):
        return "system-software-missing"
    if name.endswith(".dll") and not library_of(name):
        return "windows-runtime-missing" if name.startswith(_VISUAL_CXX) else "windows-dll-missing"
    if not library.elsewhere:
        return "library-not-installed"
    owner = library.elsewhere[0].owner or ""
    comes_with_torch = package.name.startswith("onnxruntime") and _torch_loads(name, snapshot)
    has_preload = opt_in_preload(package.name, package.version) or comes_with_torch
    if has_preload and (is_vendor(owner) or owner == "torch"):
        return _PRELOAD
    return "library-off-path"


def _torch_loads(name: str, snapshot: Snapshot) -> bool:
    """A torch for CUDA 12 is no help in finding the libraries of CUDA 11."""
    torch = snapshot.package("torch")
    if not torch or not torch.has_cuda:
        return False
    majors, cuda = cuda_majors_of(name), torch.built_with_cuda
    return not majors or not cuda or cuda.major in majors


def _lies_in(package: Package, library: MissingLibrary) -> Evidence:
    return in_file(package, library.elsewhere[0].path, "it is installed, but off the search path")


def _problem(
    code: str, package: Package, libraries: Sequence[MissingLibrary], snapshot: Snapshot
) -> Problem:
    vital = [library for library in libraries if library.stage != "lazy"]
    is_sure = vital and (traits_of(package.name).family or package.code or not package.was_linked)
    # A package's own code may load a copy that no search reaches.
    is_sure = is_sure or any(m.is_tool or (package.is_traced and not m.elsewhere) for m in vital)
    # Several main libraries are usually alternatives, one for each FFmpeg or MPI that may be there.
    has_variants = sum(gpu_code.is_main for gpu_code in package.code) > 1
    is_optional = has_variants and not any(m.is_tool or library_of(m.name) for m in vital)
    severity: Severity = "error" if is_sure and not is_optional and code != _PRELOAD else "warning"
    ordered = (*vital, *(library for library in libraries if library.stage == "lazy"))
    first = ordered[0]
    facts = [in_file(package, first.needed_by or package.origin.source, f"it needs {first.name}")]
    if first.elsewhere:
        facts.append(_lies_in(package, first))
    elif first.is_tool:
        facts.append(package.origin.shows("none of the folders that it searches has that"))
    elif package.was_linked:
        search = Origin("the loader's search", package.origin.basis)
        facts.append(search.shows("no folder on its path has that"))
    rival = user_of_another_release(package, [library.name for library in ordered], snapshot)
    detail = MissingLibraries(package, ordered, rival)
    return problem(code, package.name, detail, facts, severity=severity)


def user_of_another_release(
    package: Package, names: Sequence[str], snapshot: Snapshot
) -> Package | None:
    """Who would lose a library if its wheel gave way to the release that has these."""
    missing = {library.name for library in package.linkage.missing} if package.linkage else set()
    for name in (name for name in names if name in missing):
        wheel = parse_need(distribution_for(name, package.built_with_cuda) or "")
        if not wheel or not snapshot.package(wheel.name):
            continue
        for other in (
            other for other in _users_of_libraries(snapshot) if other.name != package.name
        ):
            for used in other.linkage.libraries if other.linkage else ():
                is_same = used.winner.owner == wheel.name
                is_same = is_same and library_of(used.name) == library_of(name)
                if is_same and series_of(used.name) != series_of(name):
                    return other
    return None


class _Memory:
    """Each package that lacks a library asks about the same others."""

    last: tuple[tuple[Package, ...], list[Package]] = ((), [])


def _users_of_libraries(snapshot: Snapshot) -> list[Package]:
    packages, users = _Memory.last
    if packages is not snapshot.packages:
        users = [one for one in judged_packages(snapshot) if one.linkage and one.linkage.libraries]
        _Memory.last = snapshot.packages, users
    return users
