"""Is a distribution whole, alone with its files, and the one that `import` finds?"""

import posixpath
import re
from typing import Dict, Iterator, List, Optional, Set, Tuple

from ..binary.binaries import Json
from ..files import join
from ..loader.process import Process
from .distributions import Distribution
from .stack import Stack

DAMAGE_KEPT = 5
_SMALLEST_BINARY = 1024


def damage(stack: Stack, distribution: Distribution, vital: Set[str]) -> List[Json]:
    """`vital` holds the files that are loaded, and the names that were looked for in vain."""
    found = []
    for relative, problem in damaged_binaries(stack, distribution).items():
        path = distribution.path(relative)
        is_vital = path in vital or posixpath.basename(path) in vital
        found.append({"path": relative, "problem": problem, "vital": is_vital})
    if not stack.is_vendor(distribution.name) and not distribution.editable:
        for relative, is_vital in _needed_sources(stack, distribution):
            path = distribution.path(relative)
            if not stack.files.exists(path) and path not in stack.files.unreadable:
                found.append({"path": relative, "problem": "it is missing", "vital": is_vital})
    return sorted(found, key=lambda entry: not entry["vital"])[:DAMAGE_KEPT]


def damaged_binaries(stack: Stack, distribution: Distribution) -> Dict[str, str]:
    """What is wrong with each, by its path in the RECORD."""
    problems = {
        relative: _problem(stack, distribution.path(relative), recorded)
        for relative, recorded in distribution.native_files.items()
    }
    return {relative: problem for relative, problem in problems.items() if problem}


def _needed_sources(stack: Stack, distribution: Distribution) -> Iterator[Tuple[str, bool]]:
    """What `import` needs besides the libraries, and whether the package is lost without it."""
    record = stack.record(distribution.name)
    wanted, marker = record.get("module"), record.get("marker")
    for module in distribution.packages_on_record:
        yield f"{module}/__init__.py", module == wanted or not wanted
    if wanted and "marker" in record and wanted not in distribution.packages_on_record:
        yield wanted, True
    if marker and not stack.files.exists(distribution.path(marker)) and distribution.lists(marker):
        yield marker, True


def _problem(stack: Stack, path: str, recorded: List[str]) -> Optional[str]:
    status = stack.files.stat(path)
    if status is None:
        reason = stack.files.unreadable.get(path)
        if reason and "link" not in reason:
            return None  # forbidden to us, which is an unknown
        return "its links form a loop" if reason else "it is missing"
    # A new size alone proves nothing: strip, patchelf and conda all change it.
    if recorded[1:] and recorded[1] != str(status.st_size):
        stack.binaries.describe(path)
    elif status.st_size < _SMALLEST_BINARY and recorded[1:]:
        return None  # as shipped: a linker script, or a link stored as text
    return stack.binaries.damaged.get(stack.files.realpath(path)) or stack.binaries.damaged.get(
        path
    )


def foreign_damage(stack: Stack, process: Process) -> List[Json]:
    """The first damaged library that is loaded and that no distribution owns."""
    loaded = (use.answer for use in process.uses if use.answer)
    return [
        {"path": library.found.path, "problem": stack.binaries.damaged[library.real]}
        for library in loaded
        if library.real in stack.binaries.damaged and not stack.claimants(library.real)
    ][:1]


def overlaps(stack: Stack, distribution: Distribution) -> List[Json]:
    """One entry for each other distribution that recorded other contents for one of its files."""
    found = {}
    for relative, recorded in distribution.native_files.items():
        path = distribution.path(relative)
        for other in stack.claimants(path):
            hashes = {*stack.recorded(other, path)[:1], *recorded[:1]} - {""}
            if other.name not in found and len(hashes) > 1:
                winner = stack.owner(path)
                found[other.name] = {
                    "other": other.name,
                    "path": relative,
                    "winner": winner and winner.name,
                }
    if not found:
        found = _rival_families(stack, distribution)
    return [entry for name, entry in found.items() if name != distribution.name]


def _rival_families(stack: Stack, distribution: Distribution) -> Json:
    """Two builds of one framework may name their libraries differently, yet share a folder."""
    record = stack.record(distribution.name)
    if not record.get("module") or not distribution.native_files:
        return {}
    return {
        other.name: {"other": other.name, "path": f"{record['module']}/__init__.py"}
        for other in stack.distributions
        if stack.record(other.name) is record
        and other.site == distribution.site
        and other.native_files
        and other.version != distribution.version
    }


def shadow(stack: Stack, distribution: Distribution) -> Optional[str]:
    """A file or folder that `import` finds before the distribution's own."""
    files = stack.files
    named = stack.record(distribution.name).get("module")
    tops = {path.partition("/")[0] for path in distribution.native_files}
    modules = [named] if named else [module for module in distribution.modules if module in tops]
    for folder in filter(files.is_folder, stack.python.path):
        if files.realpath(folder) in (distribution.location, distribution.site):
            break
        for module in modules:
            for path in (join(folder, module, "__init__.py"), join(folder, f"{module}.py")):
                if files.is_file(path) and not _is_built(stack, join(folder, module)):
                    return path.replace("/__init__.py", "")
    return None


def _is_built(stack: Stack, package: str) -> bool:
    """A checkout that was built in place is meant to be imported."""
    return any(stack.files.glob(package, name) for name in ("*.so", "*.pyd", "lib/*.so"))


def built_for_python(stack: Stack, distribution: Distribution) -> Optional[str]:
    """The Python that its extension modules are named for, if that is not this one."""
    tags = set()
    for path in distribution.native_files:
        if ".cp" in path:
            found = re.search(r"\.(?:cpython-|cp)(\d)(\d+)", path)
            tags.add(".".join(found.groups()) if found else stack.python.short_version)
    if not tags or not stack.python.version or stack.python.short_version in tags:
        return None
    return None if distribution.suits_many_pythons() else min(tags)
