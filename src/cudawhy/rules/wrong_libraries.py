"""Is the copy of each library that wins good enough?"""

from __future__ import annotations

from collections.abc import Iterator

from cudawhy.formats.requirement import clauses
from cudawhy.knowledge.codes import problem
from cudawhy.knowledge.libraries import is_driver_library
from cudawhy.knowledge.packages import traits_of
from cudawhy.model.details.packages import WrongLibrary
from cudawhy.model.evidence import Evidence
from cudawhy.model.linkage import Copy, Library, Linkage, Unresolved
from cudawhy.model.package import Package
from cudawhy.model.problem import Open, Outcome, Problem, Refuted, Severity
from cudawhy.model.snapshot import Snapshot
from cudawhy.model.versions import release
from cudawhy.rules.companion import is_framework_symbol
from cudawhy.rules.subjects import framework_name, in_file, judged_packages, needs_of, parts_of

_CONFLICT, _SYSTEM = "library-conflict", "system-library-too-old"
_CUDNN_WHEELS = ("nvidia-cudnn-cu11", "nvidia-cudnn-cu12", "nvidia-cudnn-cu13")


def libraries_suffice(snapshot: Snapshot) -> Iterator[Outcome]:
    for package in judged_packages(snapshot):
        if package.has_cuda and not package.was_linked:
            yield Open(_CONFLICT, package.name, "which libraries load", ("cudawhy", "check"))
        if not package.linkage:
            continue
        worst: dict[str, Problem] = {}
        gaps = sorted(package.linkage.unresolved, key=_newest, reverse=True)
        for gap in sorted(gaps, key=lambda gap: gap.stage == "lazy"):
            found = _judge(package, gap)
            if found:
                worst.setdefault(gap.provider, found)
        problems = [*worst.values()] or list(_cudnn(package, package.linkage, snapshot))
        yield from problems
        for cause in (_CONFLICT, _SYSTEM) if package.was_linked else ():
            if all(found.cause != cause for found in problems):
                suffice = f"the libraries of {package.name} have what it needs"
                yield Refuted(cause, package.name, suffice)


def _newest(gap: Unresolved) -> tuple[int, ...]:
    return max((release(version.rpartition("_")[2]) for version in gap.versions), default=())


def _judge(package: Package, gap: Unresolved) -> Problem | None:
    is_framework = bool(traits_of(package.name).family)
    if is_driver_library(gap.provider) or (framework_name(package) and is_framework_symbol(gap)):
        return None
    is_vital = is_framework or package.code or package.is_traced or not package.was_linked
    severity: Severity = "error" if gap.stage != "lazy" and is_vital else "warning"
    if gap.versions and gap.versions[0].startswith(("GLIBC", "CXXABI", "GCC_", "GOMP_")):
        return _system_too_old(package, gap, severity)
    wanted = (gap.versions or gap.symbols or ("more",))[0][:120]
    facts = [in_file(package, gap.needed_by, f"it needs {wanted}")]
    detail = WrongLibrary(package, gap.provider, gap.winner, gap.better, wanted)
    if gap.winner:
        lacks = f"the copy that wins{_through(gap.winner)} lacks it"
        return _conflict(detail, [*facts, in_file(package, gap.winner.path, lacks)], severity)
    if not package.was_linked:  # the loader names no file, but it took some copy
        return _conflict(detail, facts, severity)._replace(certainty="likely")
    if not is_framework:
        return None  # the package's own code may load the provider first
    return problem(
        "symbol-undefined", package.name, None, facts, severity=severity, certainty="likely"
    )


def _through(copy: Copy) -> str:
    via = "sys.path" if copy.via == "preload" else copy.via
    return f", through {via}," if via and via != "opened" else ""


def _conflict(detail: WrongLibrary, facts: list[Evidence], severity: Severity) -> Problem:
    package, better = detail.package, detail.better
    if better:
        facts.append(in_file(package, better.path, "the copy that loses is good"))
    # A wheel brings the libraries that it needs, so another copy has got in before them.
    is_shadowed = better or not (detail.winner and (package.was_linked or detail.winner.version))
    code = "library-shadowed" if is_shadowed else "library-wrong-version"
    return problem(code, package.name, detail, facts, severity=severity)


def _system_too_old(package: Package, gap: Unresolved, severity: Severity) -> Problem:
    wanted = max(gap.versions, key=lambda version: release(version.rpartition("_")[2]))
    facts = [in_file(package, gap.needed_by, f"it needs {wanted}")]
    if gap.winner:
        has = f"ends at {gap.newest_offered}" if gap.newest_offered else "lacks it"
        facts.append(
            in_file(package, gap.winner.path, f"the copy that wins{_through(gap.winner)} {has}")
        )
    code = "glibc-too-old" if wanted.startswith("GLIBC_") else "libstdcxx-too-old"
    detail = WrongLibrary(package, gap.provider, gap.winner, gap.better, wanted)
    return problem(code, package.name, detail, facts, severity=severity)


def _cudnn(package: Package, linkage: Linkage, snapshot: Snapshot) -> Iterator[Problem]:
    """cuDNN checks versions itself: its parts must be equal, and no older than the build's."""
    parts = [
        lib
        for lib in linkage.libraries
        # A shim that a wheel carries alone, under a hashed name, takes any parts of its major.
        if lib.name.startswith(("libcudnn.", "libcudnn_", "cudnn")) and lib.winner.version
    ]
    least = _least_cudnn(package, snapshot)
    for part in parts:
        version, first = (release(one.winner.version or "")[:2] for one in (part, parts[0]))
        wins = f"the copy that wins{_through(part.winner)} is {part.winner.version}"
        # A name holds the major, so only a message can show another one.
        if least and (version < least if version[0] == least[0] else linkage.is_partial):
            wanted, better = least, _loser(part, least, exactly=False)
            wants = package.origin.shows("it needs cuDNN {}.{} or later".format(*least))
        elif version != first:
            wanted, better = first, _loser(part, first, exactly=True)
            wants = in_file(
                package, parts[0].winner.path, f"its cuDNN is {parts[0].winner.version}"
            )
        else:
            continue
        # torch compares versions only on some paths, such as RNNs and cudnn.version().
        is_rare = package.name == "torch" and part is parts[0] and not linkage.is_partial
        severity: Severity = "warning" if part.stage == "lazy" or is_rare else "error"
        detail = WrongLibrary(package, part.name, part.winner, better, ".".join(map(str, wanted)))
        facts = [wants, in_file(package, part.winner.path, wins)]
        yield _conflict(detail, facts, severity)._replace(certainty="likely")
        return


def _loser(library: Library, wanted: tuple[int, ...], exactly: bool) -> Copy | None:
    versions = ((copy, release(copy.version or "")[:2]) for copy in library.losers)
    return next(
        (copy for copy, has in versions if has == wanted or (has > wanted and not exactly)), None
    )


def _least_cudnn(package: Package, snapshot: Snapshot) -> tuple[int, ...] | None:
    needs = (
        need
        for part in parts_of(package, snapshot)
        for name in _CUDNN_WHEELS
        for need in needs_of(part, name, with_extras=True)
    )
    floors = [v for need in needs for sign, v in clauses(need.specifier) if sign in ("==", ">=")]
    stated = None if package.was_linked else package.built_with_cudnn
    least = release(stated or next(iter(floors), package.built_with_cudnn or ""))[:2]
    return least if len(least) == 2 else None
