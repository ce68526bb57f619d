"""Plays through what a process loads: who gets which library, and what is left wanting."""

import copy
import posixpath
from typing import Callable, Dict, List, NamedTuple, Optional, Sequence, Set, Tuple

from .glibc import Found, Loader, Requester

_MAX_LIBRARIES = 4096


class Loaded(NamedTuple):
    found: Found
    real: str
    chain: Tuple[Requester, ...]  # itself, then those whose RPATH it inherits


class Use(NamedTuple):
    """One request for a library name, and its answer."""

    name: str
    chain: Tuple[Requester, ...]
    stage: str
    answer: Optional[Loaded]


class Gap(NamedTuple):
    """Symbols or versions that a library needs and does not get."""

    needed_by: Loaded
    provider: str
    symbols: List[str]
    versions: List[str]
    stage: str


class Process:
    def __init__(self, loader: Loader) -> None:
        self.loader, self.binaries = loader, loader.binaries
        # Stands for the package's own code, which may load a library by path before it is needed.
        self.rescue: Callable[[str], Optional[str]] = lambda name: None
        self.uses: List[Use] = []
        self.gaps: List[Gap] = []
        self._program: Tuple[Requester, ...] = ()
        self._by_name: Dict[str, Loaded] = {}
        self._by_file: Dict[str, Loaded] = {}
        self._needs: Dict[str, List[Optional[Loaded]]] = {}
        self._absent: Dict[str, List[str]] = {}
        self._global: List[Loaded] = []

    def start(self, program: Optional[str]) -> None:
        """Loads the interpreter and LD_PRELOAD. The interpreter's own needs are not judged."""
        real = self.loader.files.realpath(program) if program else ""
        facts = self.binaries.describe(real) if real else None
        roots = []
        if facts and not facts.get("is_pe"):
            self._program = (Requester(real, facts),)
            roots.append(self._map(Found(real, "program"), ()))
        for name in self.loader.preloads():
            found = next(self.loader.search(name, self._program), None)
            if found:
                roots.append(self._map(Found(found.path, "LD_PRELOAD"), ()))
        self._global = self._load_needs(roots, "import")
        self.uses = []

    def fork(self) -> "Process":
        """A process with the same libraries loaded, and no requests on record."""
        child = copy.copy(self)
        child.uses, child.gaps = [], []
        child._by_name, child._by_file = dict(self._by_name), dict(self._by_file)
        child._needs, child._absent = dict(self._needs), dict(self._absent)
        child._global = list(self._global)
        return child

    def loaded(self, name: str) -> Optional[Loaded]:
        return self._by_name.get(self.loader.key(name))

    def everything(self) -> List[str]:
        return list(self._by_file)

    def as_caller(self, path: str) -> Optional[Loaded]:
        """A library as the caller of dlopen, whether or not its loading was played through."""
        if not self.loader.files.is_file(path):
            return None
        real = self.loader.files.realpath(path)
        itself = Requester(path, self.binaries.describe(real) or {})
        return self._by_file.get(real) or Loaded(Found(path, "opened"), real, (itself,))

    def preload(self, found: Found, stage: str) -> None:
        """Opens a library by path. Its name stays with a copy that was loaded before."""
        opened, name = self.open(found, stage), posixpath.basename(found.path)
        self.uses.append(Use(name, self._program, stage, self.loaded(name) or opened))

    def open(
        self,
        found: Found,
        stage: str,
        is_global: bool = False,
        also_in_scope: Sequence[str] = (),
    ) -> Loaded:
        """dlopen with a path. Python and ctypes both ask for every symbol to be bound at once."""
        known = set(self._needs)
        root = self._map(found, ())
        closure = self._load_needs([root], stage)
        visible = [library.real for library in (*closure, *self._global)]
        for library in closure:
            if library.real not in known and not library.chain[0].facts.get("is_pe"):
                self._bind(library, closure, [*visible, *also_in_scope], stage)
        if is_global:
            self._global += closure
        return root

    def linked(self, found: Found) -> "Process":
        """A fork that has opened the library, with its symbols' versions checked but none bound."""
        child = self.fork()
        for library in child._load_needs([child._map(found, ())], "import"):
            if library.real not in self._needs and library.chain[0].facts:
                child._check_versions(library, "import")
        return child

    @property
    def has_failed(self) -> bool:
        return bool(self.gaps) or any(use.answer is None for use in self.uses)

    def locate(self, name: str, chain: Tuple[Requester, ...]) -> Optional[str]:
        """The file that a request would get, without loading it."""
        found = self._find(name, chain + self._program)
        return self.loader.files.realpath(found.path) if found else None

    def dlopen(
        self, names: Sequence[str], caller: Optional[Loaded], stage: str
    ) -> Optional[Loaded]:
        """dlopen with the first of these names that can be found."""
        chain = (caller.chain if caller else ()) + self._program
        for name in names:
            found = self._find(name, chain)
            if found:
                answer = self.open(found, stage)
                self._by_name.setdefault(self.loader.key(name), answer)
                self.uses.append(Use(name, chain, stage, answer))
                return answer
        self.uses.append(Use(names[0], chain, stage, None))
        return None

    def _find(self, name: str, chain: Sequence[Requester]) -> Optional[Found]:
        loaded = self.loaded(name)
        found = loaded.found if loaded else next(self.loader.search(name, chain), None)
        if found:
            return found
        path = self.rescue(name)
        return Found(path, "preload") if path else None

    def _map(self, found: Found, inherited: Tuple[Requester, ...]) -> Loaded:
        real = self.loader.files.realpath(found.path)
        if real not in self._by_file:
            facts = self.binaries.describe(real) or {}
            library = Loaded(found, real, (Requester(found.path, facts), *inherited))
            self._by_file[real] = library
            name = posixpath.basename(found.path) if facts.get("is_pe") else facts.get("soname")
            if name:
                self._by_name.setdefault(self.loader.key(name), library)
        return self._by_file[real]

    def _load_needs(self, roots: List[Loaded], stage: str) -> List[Loaded]:
        """Breadth first, as glibc does: the order decides whose search path finds a library."""
        closure, seen = list(roots), {root.real for root in roots}
        for library in closure:
            if library.real not in self._needs:
                needed = library.chain[0].facts.get("needed", [])
                self._needs[library.real] = [self._request(name, library, stage) for name in needed]
            for need in self._needs[library.real]:
                if need and need.real not in seen and len(closure) < _MAX_LIBRARIES:
                    seen.add(need.real)
                    closure.append(need)
        return closure

    def _request(self, name: str, library: Loaded, stage: str) -> Optional[Loaded]:
        if self.loader.is_system_library(name):
            return None
        chain = library.chain + self._program
        found = self._find(name, chain)
        answer = (
            self._map(found, () if found.via == "preload" else library.chain) if found else None
        )
        if answer:
            self._by_name.setdefault(self.loader.key(name), answer)
        if not answer or not answer.chain[0].facts:
            self._absent[library.real] = [*self._absent.get(library.real, []), name]
        self.uses.append(Use(name, chain, stage, answer))
        return answer

    def _bind(self, library: Loaded, closure: List[Loaded], scope: List[str], stage: str) -> None:
        if not library.chain[0].facts:
            return
        outdated = self._check_versions(library, stage)
        absent = {name for member in closure for name in self._absent.get(member.real, [])}
        direct = [need.real for need in self._needs[library.real] if need]
        readable = [
            path
            for path in dict.fromkeys([*direct, *scope])
            if path != library.real and self.binaries.describe(path)
        ]
        by_provider: Dict[str, List[str]] = {}
        for symbol, provider in self.binaries.unresolved(library.real, readable):
            if provider not in outdated and not _may_lie_in(absent, symbol, provider):
                by_provider.setdefault(provider, []).append(symbol)
        for provider, symbols in by_provider.items():
            self.gaps.append(Gap(library, provider, symbols, [], stage))

    def _check_versions(self, library: Loaded, stage: str) -> Set[str]:
        outdated = set()
        for name, versions in self.binaries.versions(library.real)["needed"].items():
            provider = self.loaded(name)
            defined = self.binaries.versions(provider.real)["defined"] if provider else []
            # The loader only warns about a provider that has no versions at all.
            lacking = [version for version in versions if defined and version not in defined]
            if lacking:
                outdated.add(name)
                self.gaps.append(Gap(library, name, [], lacking, stage))
        return outdated


def _may_lie_in(absent: Set[str], symbol: str, provider: str) -> bool:
    """Whether a library that could not be read may be the one to define the symbol."""
    if provider:
        return provider in absent or provider.startswith("ld-linux")
    if all(name.startswith(("libcuda.so", "libnvidia-ml.so")) for name in absent):
        is_driver_call = symbol.startswith("nvml") or (symbol[:2] == "cu" and symbol[2:3].isupper())
        return bool(absent) and is_driver_call
    return True
