"""Makes libraries findable: a start-up hook, and wheels in a folder of their own."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from cudawhy.apply.backup import remove
from cudawhy.apply.installed import files_under, names_in, read_text
from cudawhy.apply.installer import Job
from cudawhy.apply.process import Failure, Say, silent
from cudawhy.apply.target import is_inside
from cudawhy.apply.tools import pip_or_uv
from cudawhy.knowledge.libraries import is_driver_library, library_of, series_of
from cudawhy.model.plan import Preload
from cudawhy.model.snapshot import Snapshot
from cudawhy.probe.files import Files
from cudawhy.probe.python.preloads import (
    HOOK_MODULE,
    hook_line,
    hook_name,
    listed_libraries,
    runs_hooks,
)

_ASIDE = "cudawhy.libs"  # as with auditwheel's folders, the dot keeps it from being imported
# These open their other parts by name, which the loader would no more find than it found them.
_PARTS = {"cudnn": "cudnn", "nvrtc": "nvrtc-builtins"}


class Preloader:
    def __init__(self, job: Job, preloads: Sequence[Preload]):
        self._job, self._preloads = job, preloads
        self._site = job.target.scheme["purelib"]
        self._staged: dict[str, str] = {}  # each download, by where it will go

    def fetch(self, prefer_uv: bool) -> set[str]:
        """Downloads the wheels that go aside. Gives every path that `write` will write."""
        for preload in (one for one in self._preloads if one.aside):
            stage = self._job.folder(f"aside-{preload.package}")
            installer = pip_or_uv(self._job, prefer_uv=prefer_uv, lift_constraints=True)
            installer.unpack([pick.requirement for pick in preload.aside], stage)
            for file in files_under(stage):
                place = os.path.join(self._folder(preload), os.path.relpath(file, stage))
                self._staged[place] = file
        hooks = [self._hook(preload) for preload in self._preloads]
        return {*self._staged, *hooks, *([self._module] if hooks else [])}

    def write(self, installed: Snapshot, say: Say = silent) -> None:
        """`installed` shows what each package still lacks, now that the installer is done."""
        for path, download in self._staged.items():
            os.makedirs(os.path.dirname(path), exist_ok=True)
            remove(path)
            shutil.move(download, path)
        for preload in self._preloads:
            earlier = listed_libraries(read_text(self._hook(preload)))
            if found := list(map(self._spelled, self._libraries(preload, installed))):
                self._refuse_if_never_run()
                say(f"Writing {self._hook(preload)}")
                libraries = list(dict.fromkeys((*found, *earlier)))
                self._write_hook(preload, _modules(preload.package, installed), libraries)

    def _refuse_if_never_run(self) -> None:
        prefix = self._job.target.prefix
        if not runs_hooks(Files(), prefix.replace(os.sep, "/")):
            raise Failure(f"add the line `import site` to the ._pth file in {prefix} first")

    @property
    def _module(self) -> str:
        return os.path.join(self._site, f"{HOOK_MODULE}.py")

    def _hook(self, preload: Preload) -> str:
        return os.path.join(self._site, hook_name(preload.package))

    def _folder(self, preload: Preload) -> str:
        return os.path.join(self._site, _ASIDE, preload.package)

    def _libraries(self, preload: Preload, installed: Snapshot) -> Iterator[str]:
        package, folder = installed.package(preload.package), self._folder(preload)
        aside = {os.path.basename(p).lower(): p for p in self._staged if is_inside(p, folder)}
        for missing in package.linkage.missing if package and package.linkage else ():
            copies = (aside.get(missing.name.lower()), *(one.path for one in missing.elsewhere))
            path = next(filter(None, copies), None)
            if path and not missing.is_tool and not is_driver_library(missing.name):
                yield from _with_its_parts(os.path.normpath(path))

    def _spelled(self, path: str) -> str:
        is_own = is_inside(path, self._job.target.prefix)
        return (os.path.relpath(path, self._site) if is_own else path).replace(os.sep, "/")

    def _write_hook(self, preload: Preload, modules: list[str], libraries: list[str]) -> None:
        about = f"# From `cudawhy fix`: loads these libraries when {preload.package} is imported."
        code = Path(__file__).with_name("preload_hook.py").read_text(encoding="utf-8")
        lines = f"{about}\n{hook_line(modules, libraries)}\n"
        for path, text in ((self._module, code), (self._hook(preload), lines)):
            remove(path)  # the backup is a hard link to it
            Path(path).write_text(text, encoding="utf-8")


def _modules(name: str, installed: Snapshot) -> list[str]:
    distribution = installed.distribution(name)
    if not distribution or not distribution.modules:
        raise Failure(f"the metadata of {name} does not say by which name it is imported")
    return list(distribution.modules)


def _with_its_parts(path: str) -> Iterator[str]:
    yield path
    known, folder = library_of(path), os.path.dirname(path)
    parts = _PARTS.get(known.key) if known else None
    for name in sorted(names_in(folder)) if parts else ():
        other = library_of(name)
        if other and other.key == parts and series_of(name)[:1] == series_of(path)[:1]:
            yield os.path.join(folder, name)
