"""Are the packages' files whole, and each one's own?"""

from __future__ import annotations

from collections.abc import Iterator

from cudawhy.knowledge.codes import problem
from cudawhy.knowledge.packages import is_vendor, traits_of
from cudawhy.model.details.packages import Damaged, Overwritten
from cudawhy.model.package import Overlap, Package
from cudawhy.model.problem import Outcome, Problem, Refuted, Severity
from cudawhy.model.snapshot import Snapshot
from cudawhy.model.versions import release
from cudawhy.rules.subjects import in_file, is_in_effect, needs_of


def files_whole(snapshot: Snapshot) -> Iterator[Outcome]:
    for package in filter(is_in_effect, snapshot.packages):
        missing = package.linkage.missing if package.linkage else ()
        if package.damage:
            first = package.damage[0]
            yield problem(
                "file-missing" if first.problem == "it is missing" else "file-damaged",
                package.name,
                Damaged(package, tuple(damage.path for damage in package.damage)),
                [
                    package.origin.shows(f"it installed {first.path}"),
                    in_file(package, first.path, first.problem),
                ],
                severity="error" if first.vital and not _is_spare(package, snapshot) else "warning",
            )
        elif package.was_linked and not any(m.name.endswith(".dll") for m in missing):
            whole = f"the libraries of {package.name} are whole"
            yield Refuted("broken-install", package.name, whole)
        for damage in package.foreign_damage:
            facts = [in_file(package, damage.path, damage.problem)]
            detail = Damaged(package, (damage.path,), is_foreign=True)
            yield problem("file-damaged", package.name, detail, facts)


def _is_spare(package: Package, snapshot: Snapshot) -> bool:
    """Whether it is only required, for a command line perhaps, and no member's import loads it."""
    found = snapshot.distribution(package.name)
    return package.is_plain and bool(found and found.role == "needed" and not found.imported_by)


def files_unshared(snapshot: Snapshot) -> Iterator[Outcome]:
    reported = set()
    for package in snapshot.packages:
        for overlap in package.overlaps:
            other = snapshot.package(overlap.other)
            pair = frozenset((package.name, overlap.other))
            if other and pair not in reported:
                reported.add(pair)
                ordered = (other, package) if overlap.winner == other.name else (package, other)
                if package.is_plain:
                    yield from _mixed_releases(*ordered, overlap)
                else:
                    yield _overlap(*ordered, overlap, snapshot)
        if not package.overlaps and snapshot.packages_complete and traits_of(package.name).family:
            yield Refuted("conflicting-packages", package.name, f"{package.name} shares no file")


def _mixed_releases(winner: Package, loser: Package, overlap: Overlap) -> Iterator[Problem]:
    """A newer release that has replaced an older one whole is no fault."""
    newer = max(winner, loser, key=lambda package: release(package.version or ""))
    if overlap.winner == newer.name:
        return
    facts = [in_file(winner, overlap.path, "both install this file, with different contents")]
    state = (
        f"the older {winner.label} is on the disk" if overlap.winner else "files of both are left"
    )
    yield problem(
        "files-overwritten",
        newer.name,
        Overwritten(winner, loser, newer, bool(overlap.winner)),
        [*facts, winner.origin.shows(state)],
        severity="warning",
    )


def _overlap(winner: Package, loser: Package, overlap: Overlap, snapshot: Snapshot) -> Problem:
    facts = [in_file(winner, overlap.path, "both install this file, with different contents")]
    if overlap.winner:
        facts.append(winner.origin.shows(f"the copy on disk is {winner.name}'s"))
    keep = _wanted(winner, loser, snapshot)
    is_superset = bool(winner.code) and not loser.code and winner.version == loser.version
    is_harmless = keep is winner and overlap.winner and (is_vendor(winner.name) or is_superset)
    still_loads = bool(not is_harmless and overlap.winner and _is_a_working_nccl(winner, snapshot))
    detail = Overwritten(winner, loser, keep, bool(overlap.winner), still_loads)
    severity: Severity = "warning" if is_harmless or still_loads else "error"
    return problem("files-overwritten", keep.name, detail, facts, severity=severity)


def _is_a_working_nccl(winner: Package, snapshot: Snapshot) -> bool:
    """xgboost brings the NCCL of another CUDA than torch's, and one GPU never calls it."""
    if not winner.name.startswith("nvidia-nccl"):
        return False
    gaps = (gap for p in snapshot.packages if p.linkage for gap in p.linkage.unresolved)
    return not any(gap.provider.startswith("libnccl") for gap in gaps)


def _wanted(winner: Package, loser: Package, snapshot: Snapshot) -> Package:
    """The one to keep: a wheel that a framework asks for, or else the one with GPU code."""
    if is_vendor(loser.name):
        users = (p for p in snapshot.packages if traits_of(p.name).family and is_in_effect(p))
        is_needed = any(any(needs_of(user, loser.name, with_extras=True)) for user in users)
        return loser if is_needed else winner
    has_more = (loser.code and not winner.code) or (loser.has_cuda and not winner.has_cuda)
    return loser if has_more else winner
