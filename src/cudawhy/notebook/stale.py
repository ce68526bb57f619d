"""Notices a package that changed on disk after the kernel imported it."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterator
from typing import NamedTuple

from cudawhy.apply.installed import Distribution, distributions
from cudawhy.knowledge.codes import finding
from cudawhy.model.evidence import Evidence
from cudawhy.model.finding import Finding
from cudawhy.model.report import Report
from cudawhy.model.snapshot import Snapshot
from cudawhy.model.versions import release


class Stale(NamedTuple):
    module: str
    loaded_version: str
    on_disk: Distribution

    def finding(self) -> Finding:
        loaded = f"{self.module} {self.loaded_version}".strip()
        on_disk = f"{self.on_disk.name} {self.on_disk.version}"
        return finding(
            "changed-after-import",
            self.on_disk.name,
            f"{on_disk} is installed, but the kernel still runs the {loaded} that it imported.",
            (
                Evidence(f"{loaded} is in memory", "sys.modules", "measured"),
                Evidence(f"{on_disk} was installed later", self.on_disk.path, "measured"),
            ),
        )


def as_report(findings: tuple[Finding, ...]) -> Report:
    return Report("broken", "The kernel does not run what you installed.", findings)


class DiskWatch:
    """A look costs one `stat` for each folder of packages, until something is installed."""

    def __init__(self) -> None:
        self._stamps: dict[str, float] = {}
        self._seen: set[str] = set()
        self._original: set[str] = set()  # there since before the kernel started
        self._started = _process_start()
        self._imported: set[str] = set()
        self._stale: dict[str, Stale] = {}

    def before_cell(self) -> None:
        self._imported = set(sys.modules)

    def look(self) -> list[Stale]:
        """What has gone stale since the last look."""
        before = set(self._stale.values())
        for arrival in self._arrivals():
            for module in _loaded_modules(arrival)[:1]:
                version = _version_of(module)
                differs = _differ(version, arrival.version)
                restored = arrival.path in self._original and not differs
                # A cell may install and then import, so only the version tells about that cell.
                if (differs or module in self._imported) and not restored:
                    self._stale[module] = Stale(module, version, arrival)
                else:
                    self._stale.pop(module, None)
        return [stale for stale in self._stale.values() if stale not in before]

    def findings(self, among: list[Stale] | None = None, log: str = "") -> tuple[Finding, ...]:
        """About the stack alone. `log` is the failure that they may explain."""
        stale = list(self._stale.values()) if among is None else among
        if not stale:
            return ()
        from cudawhy.sources.live import observe_live

        stack = observe_live(sys.executable, read_machine=False)
        return tuple(s.finding() for s in stale if _matters(s, stack, log))

    def is_stale_in(self, traceback: str) -> bool:
        """Whether it passes through a stale package, whose mixed modules can fail in any way."""
        return any(_is_in(traceback, module) for module in self._stale)

    def _arrivals(self) -> Iterator[Distribution]:
        for site in sys.path:
            if not (isinstance(site, str) and site.endswith("-packages")):
                continue
            is_first, stamp = site not in self._stamps, _modified(site)
            if self._stamps.get(site) == stamp:
                continue
            self._stamps[site] = stamp
            present = distributions([site])
            arrivals = [each for each in present if each.path not in self._seen]
            self._seen = {p for p in self._seen if os.path.dirname(p) != site}
            self._seen.update(each.path for each in present)
            for arrival in arrivals:
                if is_first and _modified(arrival.path) < self._started:
                    self._original.add(arrival.path)
                else:
                    yield arrival


def _matters(stale: Stale, stack: Snapshot, log: str) -> bool:
    """Most installs replace some small package that the kernel itself uses, and do no harm."""
    member = stack.distribution(stale.on_disk.name)
    role = member.role if member else ""
    if stack.package(stale.on_disk.name) or role == "used":
        return True
    lacks_a_name = "ImportError" in log or "AttributeError" in log
    return role == "needed" and lacks_a_name and _is_in(log, stale.module)


def _is_in(traceback: str, module: str) -> bool:
    marks = (f"{os.sep}{module}{os.sep}", f"{os.sep}{module}.py", f"module '{module}'")
    return any(mark in traceback for mark in marks)


def _loaded_modules(distribution: Distribution) -> list[str]:
    """Its top-level packages that are in memory, its namesake first."""
    paths = (line.partition(",")[0] for line in distribution.read("RECORD").splitlines())
    names = {path.removesuffix("/__init__.py").removesuffix(".py") for path in paths}
    loaded = (name for name in names if name in sys.modules and name.isidentifier())
    own = distribution.name.replace("-", "_")
    return sorted(loaded, key=lambda name: (not own.startswith(name), len(name), name))


def _version_of(module: str) -> str:
    # Not getattr: a lazy module would import its whole framework to answer.
    version = getattr(sys.modules[module], "__dict__", {}).get("__version__")
    return str.__str__(version) if isinstance(version, str) else ""


def _differ(loaded: str, installed: str) -> bool:
    if not release(loaded) or not release(installed):
        return False
    variants = {version.partition("+")[2] for version in (loaded, installed)}
    numbers = {(*release(version), 0, 0)[:3] for version in (loaded, installed)}
    # torch's metadata on PyPI has no variant, though its `__version__` has.
    return len(numbers) > 1 or len(variants - {""}) > 1


def _modified(path: str) -> float:
    try:
        return os.stat(path).st_mtime
    except OSError:
        return 0.0


def _process_start() -> float:
    """When the kernel started; now, where the system does not say."""
    try:
        with open("/proc/self/stat", "rb") as stat, open("/proc/uptime", "rb") as uptime:
            ticks = int(stat.read().rpartition(b")")[2].split()[19])
            age = float(uptime.read().split()[0]) - ticks / os.sysconf("SC_CLK_TCK")
    except (OSError, ValueError, IndexError):
        return time.time()
    return time.time() - max(age, 0.0)
