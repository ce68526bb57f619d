"""An environment's distributions, with what the knowledge table says about each."""

import posixpath
import re
from typing import Any, Dict, List, Mapping, Optional, Set, Tuple

from ..binary.binaries import Binaries, Json
from ..files import join, matches
from .distributions import Distribution, canonical, find_distributions
from .layout import Python


def matches_any(name: str, patterns: List[str]) -> bool:
    initials = (name[:1], "*")  # most patterns fail here, and this runs for every distribution
    return any(matches(name, pattern) for pattern in patterns if pattern[:1] in initials)


def required_name(requirement: str) -> str:
    return canonical(re.split(r"[^\w.-]", requirement.strip(), maxsplit=1)[0])


class Stack:
    def __init__(
        self,
        binaries: Binaries,
        python: Python,
        variables: Mapping[str, str],
        knowledge: Mapping[str, Any],
    ) -> None:
        self.binaries, self.files = binaries, binaries.files
        self.python, self.variables, self.knowledge = python, variables, knowledge
        self.distributions = find_distributions(self.files, binaries.cache, python.path)
        self._records: Dict[str, Json] = {}
        self._records_by_initial: Dict[str, List[Tuple[str, Json]]] = {}
        for record in knowledge["records"].values():
            for pattern in record["names"]:
                self._records_by_initial.setdefault(pattern[0], []).append((pattern, record))
        self._in_stack: Dict[str, bool] = {}
        self.surveys: Dict[str, Any] = {}
        self._needs: Dict[str, List[str]] = {}
        self._add_bare_frameworks()
        self.by_name = {distribution.name: distribution for distribution in self.distributions}
        self.has_framework = any(
            "family" in record and not record.get("gpu_is_optional")
            for record in map(self.record, self.by_name)
        )
        self._owners: Dict[str, List[Distribution]] = {}
        self._copies: Dict[str, List[str]] = {}
        self.native_paths: Dict[str, List[str]] = {}
        for first in self.distributions:
            self.native_paths[first.name] = self._index(first)
            for hidden in (d for d in first.hides if d.site != first.site):
                self._index(hidden)
        self._stack_prefixes = tuple(
            start + prefix for prefix in knowledge["stack_prefixes"] for start in ("lib", "")
        )

    def _index(self, distribution: Distribution) -> List[str]:
        paths = list(map(distribution.path, distribution.native_files))
        for path in paths:
            if path not in self._owners:
                self._copies.setdefault(path.rpartition("/")[2].lower(), []).append(path)
            self._owners.setdefault(path, []).append(distribution)
        return paths

    def _add_bare_frameworks(self) -> None:
        """A framework on PYTHONPATH, such as a source build, may have no metadata."""
        names = {distribution.name for distribution in self.distributions}
        for name, record in self.knowledge["records"].items():
            if "marker" in record and name not in names:
                for folder in self.python.path:
                    if self.files.is_file(join(folder, record["marker"])):
                        site = self.files.realpath(folder)
                        cache = self.binaries.cache
                        self.distributions.append(Distribution(self.files, cache, site, "", name))
                        break

    def record(self, name: str) -> Json:
        if name not in self._records:
            rows = self._records_by_initial.get(name[:1], ())
            self._records[name] = next((r for pattern, r in rows if matches(name, pattern)), {})
        return self._records[name]

    def is_vendor(self, name: str) -> bool:
        return matches_any(name, self.knowledge["vendor"]) and not matches_any(
            name, self.knowledge["not_vendor"]
        )

    def is_known(self, name: str) -> bool:
        return bool(self.record(name)) or name in self.knowledge["watched"] or self.is_vendor(name)

    def is_cuda_library(self, name: str) -> bool:
        return posixpath.basename(name).lower().startswith(self._stack_prefixes)

    def is_stack_library(self, name: str) -> bool:
        if name not in self._in_stack:
            self._in_stack[name] = self.is_cuda_library(name) or bool(
                self.framework_providing(name)
            )
        return self._in_stack[name]

    def framework_providing(self, library: str) -> Optional[str]:
        for name, record in self.knowledge["records"].items():
            if "provides" in record and matches_any(library, record["provides"]):
                return str(name)
        return None

    def brought_by(self, first: str) -> Set[str]:
        """It and what it requires at any depth, short of frameworks, whose imports are modelled."""
        found, waiting = {first}, [first]
        while waiting:
            name = waiting.pop()
            new = set(self._needs_of(name)) - found
            found |= new
            waiting += new
        return found

    def user_of(self, name: str) -> Optional[str]:
        """A distribution that requires it. This may read the metadata of all."""
        return next((d.name for d in self.distributions if name in self._needs_of(d.name)), None)

    def _needs_of(self, name: str) -> List[str]:
        if name not in self._needs:
            is_open = name in self.by_name and "family" not in self.record(name)
            lines = self.by_name[name].metadata()[1] if is_open else []
            # All of cuda-toolkit's requirements are extras, which its users choose from.
            self._needs[name] = [
                required_name(line)
                for line in lines
                if name == "cuda-toolkit" or "extra" not in line.partition(";")[2]
            ]
        return self._needs[name]

    def claimants(self, path: str) -> List[Distribution]:
        return self._owners.get(path, [])

    def owner(self, path: str) -> Optional[Distribution]:
        """Of several that claim a file, the one whose RECORD describes what is on the disk."""
        claimants = self.claimants(path)
        if len(claimants) > 1:
            size = str(getattr(self.files.stat(path), "st_size", ""))
            claimants = [d for d in claimants if self.recorded(d, path)[1:] == [size]]
        if len(claimants) > 1 and len({self.recorded(d, path)[0] for d in claimants}) > 1:
            digest = self.binaries.digest(path)
            claimants = [d for d in claimants if self.recorded(d, path)[0] == digest]
        return claimants[0] if claimants else None

    def recorded(self, distribution: Distribution, path: str) -> List[str]:
        """The hash and size in the distribution's RECORD."""
        return distribution.native_files.get(path[len(distribution.location) + 1 :], [])

    def copies(self, name: str) -> List[str]:
        """Where distributions put a file of this name, in sys.path's order."""
        return self._copies.get(name.lower(), [])

    def wheel_libraries(self, pattern: str) -> List[str]:
        """The files of NVIDIA's wheels that have such a name, in sys.path's order."""
        pattern = pattern.lower()
        names = [n for n in self._copies if matches(n, pattern)] if "*" in pattern else [pattern]
        paths = [path for name in names for path in self.copies(name) if "/nvidia/" in path]
        sites = list(dict.fromkeys(d.site for d in self.distributions))
        return sorted(
            filter(self.files.is_file, paths),
            key=lambda path: next(
                (n for n, s in enumerate(sites) if path.startswith(s)), len(sites)
            ),
        )

    def own_files(self, distribution: Distribution, patterns: List[str]) -> List[str]:
        """Its native files that match, in the patterns' order."""
        return [
            distribution.path(relative)
            for pattern in patterns
            for relative in distribution.native_files
            if matches(relative, pattern) and relative.count("/") == pattern.count("/")
        ]

    def folders(self, distribution: Distribution, templates: List[str]) -> List[str]:
        """Fills in {location}, {prefix} or a variable. One that is not set gives no folder."""
        values = dict(self.variables, location=distribution.location, prefix=self.python.prefix)
        folders = []
        for template in templates:
            name, brace, tail = template[1:].partition("}")
            if not brace or values.get(name):
                folders.append(values[name].replace("\\", "/") + tail if brace else template)
        return folders

    def facts(self, distribution: Distribution) -> Dict[str, str]:
        """What the record's patterns find in the distribution's files, which are never run."""
        record, found = self.record(distribution.name), {}
        for fact, places in record.get("facts", {}).items():
            for place, pattern in places:
                value = self.search(distribution, record.get(place[1:], place), pattern)
                if value is not None:
                    found[fact] = value
                    break
        return found

    def search(self, distribution: Distribution, place: str, pattern: str) -> Optional[str]:
        """The pattern's first group, in the first file that matches `place`."""

        def first_group(text: Optional[str]) -> Optional[str]:
            found = re.search(pattern, text or "")
            return found.group(1) if found else None

        if place in ("$name", "$version"):
            return first_group(getattr(distribution, place[1:]))
        paths = self.files.glob(distribution.location, place)[:1]
        if not paths:
            return None
        return self.binaries.cache.get(
            f"search {paths[0]} {pattern}", paths, lambda: first_group(self.files.text(paths[0]))
        )
