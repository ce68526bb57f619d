"""Loads a package into a modelled process, step by step as its own code would."""

import posixpath
import re
from typing import Dict, List, Optional, Set

from ..binary.binaries import Json
from ..files import join, matches
from ..loader.glibc import Found, Loader
from ..loader.process import Loaded, Process
from ..loader.windows import WindowsLoader
from .distributions import Distribution
from .layout import venv_settings
from .preloads import play_hook
from .stack import Stack, matches_any

_MOST_IN_SCOPE = 64
_DRIVER = ("libcuda.so.1", "nvcuda.dll")
_NVVM = {"linux": ["libnvvm.so", "libnvvm.so.4", "libnvvm.so.3"], "windows": ["nvvm64_40_0.dll"]}

# conda's python.exe adds these as it starts (Add-CondaEcosystemModifyDllSearchPath.patch).
_CONDAS_DLL_FOLDERS = ("Library/mingw-w64/bin", "Library/usr/bin", "Library/bin", "Scripts", "bin")


def new_process(stack: Stack, arch: Optional[str]) -> Process:
    """A process in which the interpreter has just started."""
    python = stack.python
    loader = Loader(stack.files, stack.variables, arch, stack.binaries)
    if python.system == "windows":
        own = stack.knowledge["windows_libraries"]["rows"]
        loader = WindowsLoader(
            stack.files,
            stack.variables,
            arch,
            stack.binaries,
            own,
            lambda name: stack.is_stack_library(name) or bool(stack.copies(name)),
        )
        # A venv's python.exe only starts the base one, so its own folder is not searched.
        home = (venv_settings(stack.files, python.prefix) or {}).get("home", "").replace("\\", "/")
        home = home or posixpath.dirname(python.executable)
        loader.program_folders = [home]
        if stack.files.is_folder(join(home, "conda-meta")):
            loader.added_folders = [join(home, folder) for folder in _CONDAS_DLL_FOLDERS]
    process = Process(loader)
    process.start(python.executable if stack.files.is_file(python.executable) else None)
    return process


class Linker:
    """One package's imports. `process` ends up holding what they loaded and what they lacked."""

    def __init__(
        self,
        stack: Stack,
        distribution: Distribution,
        facts: Dict[str, str],
        requires: List[str],
        process: Process,
    ) -> None:
        self._stack, self._distribution, self._facts = stack, distribution, facts
        self._record = stack.record(distribution.name)
        self.process = process.fork()
        self.process.rescue = self._rescue
        self.opted_in: Set[str] = set()  # names that only the package's opt-in preload finds
        self.opened: Set[str] = set()  # the package's own files that its import loads
        self._is_windows = stack.python.system == "windows"
        self._requires = requires
        if isinstance(self.process.loader, WindowsLoader):
            self.process.loader = self.process.loader.for_package(
                self._folders("dll_folders"),
                bool(self._record.get("searches_path"))
                or stack.python.short_version in ("3.6", "3.7"),
            )
        play_hook(stack, distribution.name, self.process)

    def follow_steps(self, has_cuda: bool) -> None:
        for step in self._record["steps"]:
            if "if" in step and step["if"] not in self._facts:
                continue
            stage = step.get("stage", "import")
            if "open" in step:
                self._open(step, stage)
            elif has_cuda and "preload" in step:
                self._preload(step["preload"], stage)
            elif has_cuda:
                self._dlopen(step, stage)

    def open_own(self, main: List[str], lazy: List[str]) -> None:
        """For a package with no steps on record.

        Nothing says which of several main libraries it imports, so one that loads is enough.
        """
        present = list(filter(self._stack.files.is_file, main))
        first = next(filter(self._would_load, present), None) if len(present) > 1 else None
        first = first or next(iter(present), None)
        for path in dict.fromkeys(filter(None, (first, *present, *lazy))):
            self._open_beside_its_others(self.process, path, "import" if path == first else "lazy")

    def open_named(self, path: str) -> None:
        """The CUDA libraries that a binary names, of which any one release will do."""
        caller, stack = self.process.as_caller(path), self._stack
        releases: Dict[str, List[str]] = {}
        for name in filter(stack.is_cuda_library, stack.binaries.named_libraries(path)):
            releases.setdefault(name.partition(".so")[0], []).append(name)
        linked = [use.name for use in self.process.uses]
        for stem, names in releases.items():
            # Its own code may know where to look, and a library may name itself.
            is_installed = any(map(stack.copies, names))
            if not is_installed and not any(name.startswith(stem) for name in linked):
                self.process.dlopen(sorted(names, reverse=True), caller, "lazy")

    def _open_beside_its_others(self, process: Process, path: str, stage: str) -> None:
        # Its own code may have loaded any of its files globally.
        own = map(self._distribution.path, list(self._distribution.native_files)[:_MOST_IN_SCOPE])
        others = [] if self._is_windows else [*own, *process.everything()]
        process.open(Found(path, "opened"), stage, also_in_scope=others)

    def _would_load(self, path: str) -> bool:
        trial = self.process.fork()
        self._open_beside_its_others(trial, path, "import")
        return not trial.gaps and all(use.answer or use.name in _DRIVER for use in trial.uses)

    def _open(self, step: Json, stage: str) -> None:
        for path in self._stack.own_files(self._distribution, [step["open"]]):
            if stage != "lazy":
                self.opened.add(path)
            if not self._stack.files.is_file(path):
                continue
            if step.get("retry_if") in self._facts:
                trial = self.process.fork()
                trial.open(Found(path, "opened"), stage)
                if trial.has_failed:
                    self._preload("*", stage)
            self.process.open(Found(path, "opened"), stage, bool(step.get("global")))

    def _preload(self, only: str, stage: str) -> None:
        """The first copy on sys.path of each library, loaded by its path."""
        major = self._facts.get("cuda", "").partition(".")[0]
        for pattern in self._record["wheel_libraries"]:
            copies = self._stack.wheel_libraries(pattern) if matches(pattern, only) else []
            # CUDA 13's wheels share one folder, which a build for another major never searches.
            fitting = [p for p in copies if "/nvidia/cu1" not in p or f"/nvidia/cu{major}/" in p]
            if fitting:
                self.process.preload(Found(fitting[0], "preload"), stage)

    def _dlopen(self, step: Json, stage: str) -> None:
        callers = self._stack.own_files(self._distribution, [step.get("from", "")])
        caller = self.process.as_caller(callers[0]) if callers else None
        choices = [self._names_of(library) for library in step.get("dlopen", [])]
        if caller and "dlopen_named" in step:
            named = self._stack.binaries.named_libraries(caller.real)
            choices.append(
                [name for name in named if name.startswith(f"lib{step['dlopen_named']}.")]
            )
        for names in filter(None, choices):
            self.process.dlopen(names, caller, stage)

    def _names_of(self, library: str) -> List[str]:
        if library == "nvvm":
            return _NVVM["windows" if self._is_windows else "linux"]
        major = self._facts.get("cuda", "").partition(".")[0]
        numbers = dict(
            self._stack.knowledge["library_numbers"]["rows"].get(major, {}), **self._facts
        )
        if library not in numbers:
            return []
        if self._is_windows:
            number = numbers.get(f"{library}_dll", numbers[library].replace(".", ""))
            return [f"{library}64_{number}.dll"]
        unnumbered = [f"lib{library}.so"] if self._record.get("accepts_unnumbered") else []
        return [f"lib{library}.so.{numbers[library]}", *unnumbered]

    def open_cudnn_parts(self) -> None:
        """What the first convolution loads."""
        users = self._record.get("cudnn_is_for")
        is_idle = users and not any(name in self._stack.by_name for name in users)
        for shim, first_stage in {u.name.lower(): u.stage for u in self.process.uses}.items():
            # auditwheel renames the shim that it copies into a wheel, and leaves the parts behind.
            plain = re.sub(r"-[0-9a-f]{8}(\.so\.\d+).*", r"\1", shim)
            part = self._stack.knowledge["cudnn_parts"]["rows"].get(plain)
            loaded: Optional[Loaded] = self.process.loaded(shim)
            if part and loaded and loaded.chain[0].facts:
                beside = join(posixpath.dirname(loaded.found.path), part)
                stage = "lazy" if first_stage == "lazy" or is_idle else "gpu"
                if self._is_windows and self._stack.files.is_file(beside):
                    self.process.preload(Found(beside, "its own folder"), stage)
                else:
                    self.process.dlopen([part], loaded, stage)

    def _folders(self, key: str) -> List[str]:
        return self._stack.folders(self._distribution, self._record.get(key, []))

    def _rescue(self, name: str) -> Optional[str]:
        """Where the package's own code would find a library that the loader does not."""
        for folder in self._folders("fallback_folders"):
            if self._stack.files.is_file(join(folder, name)):
                return join(folder, name)
        if "steps" not in self._record:
            return self._own_or_required(name)
        mode, helper = self._record.get("finds_wheels"), self._record.get("finds_wheels_with")
        if not mode or (helper and helper not in self._requires):
            return None
        if not matches_any(name, self._record["wheel_libraries"]):
            return None
        path = next(iter(self._stack.wheel_libraries(name)), None)
        if path and mode == "opt-in":
            self.opted_in.add(name)
        return path

    def _own_or_required(self, name: str) -> Optional[str]:
        """A package that ships a library, or requires who does, is taken to know how to load it."""
        for path in filter(self._stack.files.is_file, self._stack.copies(name)):
            owners = {claimant.name for claimant in self._stack.claimants(path)}
            if owners & {*self._requires, *self._stack.brought_by(self._distribution.name)}:
                return path
        return None
