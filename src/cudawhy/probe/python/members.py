"""Finds faults in the members of the stack that have no part in GPU work, such as OpenCV."""

import posixpath
from typing import Dict, List, Optional, Set

from ..binary.binaries import Json
from ..loader.glibc import Found, Requester
from ..loader.process import Process
from . import integrity, rivals
from .distributions import Distribution, numbers
from .inventory import roles
from .linkage import Summary
from .stack import Stack, required_name
from .survey import binaries_of, is_extension, is_tied_to_python, survey
from .tools import with_tools


class MemberReader:
    """`started` is a new interpreter, and `torch` one that has imported torch."""

    def __init__(
        self, stack: Stack, started: Process, is_glibc: bool, torch: Optional[Process]
    ) -> None:
        self._stack, self._started, self._torch = stack, started, torch
        self._is_glibc = is_glibc  # on Windows, a wheel's own code says where its DLLs are
        numpy = stack.by_name.get("numpy")
        self._numpy = numbers(numpy.version) if numpy else ()
        self._found: Dict[str, Optional[str]] = {}

    def faults(self, gpu_packages: Set[str]) -> Dict[str, Json]:
        """Fields of the model's Package, for each other member that has a fault."""
        stack = self._stack
        others = [d for d in stack.distributions if d.name not in gpu_packages]
        overlaps = rivals.overlaps(stack, others)
        role_of: Dict[str, str] = {}
        faults = {}
        for distribution in others:
            name = distribution.name
            tools = with_tools(stack, distribution, self._started, [])
            seen = {
                "damage": rivals.lost_package(stack, distribution),
                "overlaps": overlaps.get(name),
                "linkage": tools and {"missing": tools},
            }
            seen = {field: value for field, value in seen.items() if value}
            is_doubtful = "damage" not in seen and self._may_not_load(distribution)
            if seen or is_doubtful:
                role_of = role_of or roles(stack, gpu_packages)
            # What uses NumPy's C interface requires NumPy, whether it says so or not.
            fault = self.numpy_fault(distribution)
            sharing = {name, *(overlap["other"] for overlap in overlaps.get(name, ()))}
            if fault or not sharing.isdisjoint(role_of):
                fault.update(seen, **(self._loading_fault(distribution) if is_doubtful else {}))
            if fault:
                faults[name] = fault
        return faults

    def numpy_fault(self, distribution: Distribution) -> Json:
        """Fields of the model's Package."""
        if not self._refuses(survey(self._stack, distribution).get("numpy") or {}):
            return {}
        binaries = self._stack.binaries
        paths = list(filter(is_tied_to_python, self._own(distribution)))
        marks = {path: binaries.numpy_interface(path) for path in paths}
        if any(mark.get("abi") == 2 for mark in marks.values()):
            # Cython 0.29 writes NumPy 1's name into a build for NumPy 2.
            marks = {path: m for path, m in marks.items() if m.get("through") != "cython"}
        refusing = [path for path, mark in marks.items() if self._refuses(mark)]
        # pybind11 before 2.12 still imports, and then misreads some arrays.
        failing = [path for path in refusing if marks[path].get("through") != "pybind11"]
        names = set(map(posixpath.basename, failing))
        failing += [p for p in paths if names & set((binaries.describe(p) or {}).get("needed", ()))]
        is_fatal = self._is_vital(distribution, failing)
        first = next(iter(failing or refusing), None)
        if not first or not (is_fatal or marks[first]["abi"] == 1):
            return {}  # h5py has a module for NumPy 2's strings, which it loads only there
        return {
            "numpy_abi": marks[first]["abi"],
            "least_numpy": marks[first].get("least"),
            "numpy_user": {"path": first, "vital": is_fatal},
        }

    def _refuses(self, mark: Json) -> bool:
        if not self._numpy:
            return False
        is_too_new = mark.get("abi") == 1 and self._numpy[0] >= 2
        return is_too_new or self._numpy < numbers(mark.get("least", ""))

    def _may_not_load(self, distribution: Distribution) -> bool:
        """A quick look, which leaves it to `_loading_fault` to say whether that matters."""
        found = survey(self._stack, distribution)
        if found.get("is_odd") or not self._is_glibc:
            return bool(found.get("is_odd"))
        for name, user in found.get("outside", {}).items():
            path = self._search(name, user)
            wanted = found["versions"].get(name)
            defined = self._stack.binaries.versions(path)["defined"] if path and wanted else []
            if path is None or (defined and not set(wanted).issubset(defined)):
                return True
        return False

    def _search(self, name: str, user: str) -> Optional[str]:
        process = self._started
        if process.loader.is_system_library(name):
            return ""
        if name not in self._found:
            self._found[name] = process.locate(name, ())
        if self._found[name]:
            return self._found[name]
        return process.locate(name, (Requester(user, self._stack.binaries.describe(user) or {}),))

    def _loading_fault(self, distribution: Distribution) -> Json:
        """Fields of the model's Package, unless only optional plugins fail."""
        stack = self._stack
        own = self._own(distribution)
        problems = integrity.damaged_binaries(stack, distribution)
        damage = {distribution.path(relative): problems[relative] for relative in problems}
        roots = list(filter(is_extension, own)) or own
        names = set(map(posixpath.basename, damage))
        lost = [path for path in roots if path in damage or names & self._needs(path, own)]
        if self._is_vital(distribution, lost):
            found = [{"path": path, "problem": problem} for path, problem in problems.items()]
            return {"damage": found[: integrity.DAMAGE_KEPT]}
        if not self._is_glibc or integrity.built_for_python(stack, distribution):
            return {}
        started = self._started.fork()
        started.rescue = lambda name: self._rescue(distribution, name)
        trials = {path: started.linked(Found(path, "opened")) for path in roots if path not in lost}
        failing = [path for path, trial in trials.items() if trial.has_failed]
        if not self._is_vital(distribution, failing):
            return {}
        linkage = Summary(stack, trials[failing[0]], set()).linkage()
        for missing in linkage["missing"]:
            lent = self._torch and self._torch.loaded(missing["name"])
            if lent:
                missing["elsewhere"] = [{"path": lent.found.path, "via": "loaded"}]
        return {"linkage": linkage, "is_traced": True}

    def _needs(self, path: str, own: List[str]) -> Set[str]:
        """The libraries that it links to, through any of the distribution's own."""
        by_name = {posixpath.basename(other): other for other in own}
        found: Set[str] = set()
        waiting = [path]
        while waiting:
            new = (
                set((self._stack.binaries.describe(waiting.pop()) or {}).get("needed", ())) - found
            )
            found |= new
            waiting += [by_name[name] for name in new if name in by_name]
        return found

    def _rescue(self, distribution: Distribution, name: str) -> Optional[str]:
        """Its own code may load any installed copy first; torch's comes only with torch."""
        uses_torch = "torch" in map(required_name, distribution.requirements)
        for path in filter(self._stack.files.is_file, self._stack.copies(name)):
            lent = self._torch and self._torch.loaded(name)
            if uses_torch or not lent or lent.real != self._stack.files.realpath(path):
                return path
        return None

    def _own(self, distribution: Distribution) -> List[str]:
        """Without those that another distribution has overwritten."""
        paths = binaries_of(self._stack, distribution)
        return [path for path in paths if self._stack.owner(path) in (distribution, None)]

    def _is_vital(self, distribution: Distribution, failing: List[str]) -> bool:
        if not failing:
            return False
        from .reach import is_vital

        return is_vital(self._stack, distribution, failing)
