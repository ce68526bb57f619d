"""Lists what differs between two snapshots."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any, Callable, NamedTuple

from cudawhy.knowledge.packages import is_vendor
from cudawhy.model.host import Host
from cudawhy.model.installed import Installed
from cudawhy.model.linkage import Copy
from cudawhy.model.package import Package
from cudawhy.model.snapshot import Named, Snapshot
from cudawhy.rules.subjects import is_gpu_package

ABSENT, UNKNOWN = "none", "unknown"
_PARTS = ("gpu", "used", "needed", "")
# Gives the first snapshot the second's value of one fact.
Transplant = Callable[[Snapshot, Snapshot], Snapshot]


class Difference(NamedTuple):
    kind: str  # gpu, driver, system, python, package, library, variable or toolchain
    what: str
    old: str
    new: str
    transplant: Transplant
    quiet: bool = False  # it differs from moment to moment; worth a word only if it broke something
    part: str = "gpu"  # for a distribution outside the GPU stack, its Role

    def __str__(self) -> str:
        return f"{self.what}: {self.old} to {self.new}"


def changes(old: Snapshot, new: Snapshot) -> list[Difference]:
    """The machine, the GPU stack, the rest of the stack, other packages, NVIDIA's many wheels."""
    found = [
        Difference(kind, what, describe(old), describe(new), _transplant(path))
        for kind, what, path, describe in _FACTS
    ]
    found += _host_changes(old, new)
    found += _variable_changes(old, new)
    found += _package_changes(old, new)
    return [change for change in found if change.old != change.new]


def _gpus(snapshot: Snapshot) -> str:
    if snapshot.machine.gpus is None:
        return UNKNOWN
    counts = Counter(gpu.label for gpu in snapshot.machine.gpus)
    labels = (label if n == 1 else f"{n} x {label}" for label, n in sorted(counts.items()))
    return " and ".join(labels) or ABSENT


def _text(path: str, missing: str = UNKNOWN) -> Callable[[Snapshot], str]:
    return lambda snapshot: str(_get(snapshot, path) or missing)


def _compiler(snapshot: Snapshot) -> str:
    compiler = snapshot.toolchain.compiler or snapshot.toolchain.c_compiler
    return f"{compiler.kind} {compiler.version}" if compiler else ABSENT


# The kind, the label, the field to transplant, and how to describe it.
_FACTS: tuple[tuple[str, str, str, Callable[[Snapshot], str]], ...] = (
    ("gpu", "GPU", "machine.gpus", _gpus),
    ("driver", "driver", "machine.driver", _text("machine.driver.version", ABSENT)),
    ("system", "system", "machine.system", _text("machine.system")),
    ("system", "processor", "machine.arch", _text("machine.arch")),
    ("system", "glibc", "machine.glibc", _text("machine.glibc")),
    ("system", "image", "image", _text("image", ABSENT)),
    ("python", "Python", "interpreter", _text("interpreter.version")),
    ("python", "environment", "interpreter", _text("interpreter.prefix")),
    ("toolchain", "CUDA toolkit", "toolchain", _text("toolchain.toolkit.version", ABSENT)),
    ("toolchain", "compiler", "toolchain", _compiler),
)


def _get(record: Any, path: str) -> Any:
    for name in path.split("."):
        record = None if record is None else getattr(record, name)
    return record


def _with(record: Any, path: str, value: Any) -> Any:
    name, _, rest = path.partition(".")
    return record._replace(**{name: _with(getattr(record, name), rest, value) if rest else value})


def _transplant(path: str) -> Transplant:
    return lambda into, source: _with(into, path, _get(source, path))


_HOST_FACTS = (("kernel", "kernel.release"), ("kernel module", "module.version"))


def _move_host(into: Snapshot, source: Snapshot) -> Snapshot:
    """A driver that fails takes the GPUs and its own version with it."""
    has_failed = not (into.machine.gpus and source.machine.gpus)
    return _transplant("machine" if has_failed else "machine.host")(into, source)


def _answer(host: Host) -> str:
    failed = next((call for call in (host.nvml, host.cuda) if call and call.status != 0), None)
    if not failed:
        return "fine" if host.nvml or host.cuda else ABSENT
    return f"{failed.name} {'hangs' if failed.status is None else f'gives error {failed.status}'}"


def _host_changes(old: Snapshot, new: Snapshot) -> Iterator[Difference]:
    before, after = old.machine.host, new.machine.host
    if before and after:
        # A working driver is read less deeply, so only what both sides show can be compared.
        pairs: dict[str, tuple[object, ...]] = {
            what: (_get(before, path), _get(after, path)) for what, path in _HOST_FACTS
        }
        pairs["libcuda"] = tuple(h.libcuda and h.libcuda[0].path for h in (before, after))
        pairs["the driver's answer"] = _answer(before), _answer(after)
        told = {what: pair for what, pair in pairs.items() if all(pair) and pair[0] != pair[1]}
        for what, (was, now) in told.items():
            yield Difference("system", what, str(was), str(now), _move_host)
        if not told and before != after:
            yield Difference(
                "system", "the machine's state", "as before", "changed", _move_host, True
            )
    if _gpus(old) == _gpus(new):
        used = [
            f"{sum(gpu.memory_used_mib or 0 for gpu in snapshot.machine.gpus or ())} MiB"
            for snapshot in (old, new)
        ]
        move = _transplant("machine.gpus")
        yield Difference("gpu", "GPU memory in use", used[0], used[1], move, quiet=True)


def _variable_changes(old: Snapshot, new: Snapshot) -> Iterator[Difference]:
    for name in sorted({*old.variables, *new.variables}):

        def transplant(into: Snapshot, source: Snapshot, name: str = name) -> Snapshot:
            others = {key: value for key, value in into.variables.items() if key != name}
            moved = {key: value for key, value in source.variables.items() if key == name}
            return into._replace(variables={**others, **moved})

        before, after = (s.variables.get(name, "unset") or "empty" for s in (old, new))
        yield Difference("variable", name, before, after, transplant)


def lists_all(*snapshots: Snapshot) -> bool:
    """Older snapshots, and those of locks, hold the GPU stack alone."""
    return all(snapshot.installed for snapshot in snapshots)


def _package_changes(old: Snapshot, new: Snapshot) -> Iterator[Difference]:
    libraries: set[tuple[str, str, str]] = set()
    parts = {name: _part(name, old, new) for name in _comparable(old, new)}
    for name in sorted(parts, key=lambda name: (is_vendor(name), _PARTS.index(parts[name]), name)):
        move = partial(_move_package, name)
        before, after = old.package(name), new.package(name)
        was_built, is_built = _builds(name, old, new)
        if not before or not after or was_built != is_built:
            yield Difference("package", name, was_built, is_built, move, part=parts[name])
            continue
        yield Difference("package", f"{name}'s files", _state(before), _state(after), move)
        was, now = _copies(old, before), _copies(new, after)
        for library in sorted(was.keys() & now.keys()):
            if (library, was[library], now[library]) not in libraries:
                libraries.add((library, was[library], now[library]))
                yield Difference("library", library, was[library], now[library], move)


def _comparable(old: Snapshot, new: Snapshot) -> set[str]:
    packages = (*old.packages, *new.packages)
    if lists_all(old, new):
        return {one.name for one in packages} | {one.name for one in old.installed + new.installed}
    # What a snapshot without the list leaves out may have been installed all the same.
    return {
        one.name
        for one in packages
        if (old.package(one.name) and new.package(one.name)) or _is_always_recorded(one)
    }


def _is_always_recorded(package: Package) -> bool:
    return is_gpu_package(package) or is_vendor(package.name) or package.name == "numpy"


def _part(name: str, old: Snapshot, new: Snapshot) -> str:
    if old.package(name) or new.package(name):
        return "gpu"
    roles = (one.role for one in (old.distribution(name), new.distribution(name)) if one)
    return min(roles, key=_PARTS.index)


def _move_package(name: str, into: Snapshot, source: Snapshot) -> Snapshot:
    into = into._replace(packages=_moved(name, into.packages, source.packages))
    if lists_all(into, source):
        return into._replace(installed=_moved(name, into.installed, source.installed))
    return into


def _moved(name: str, own: tuple[Named, ...], theirs: tuple[Named, ...]) -> tuple[Named, ...]:
    kept = [one for one in own if one.name != name]
    return tuple(kept + [one for one in theirs if one.name == name])


def _builds(name: str, old: Snapshot, new: Snapshot) -> list[str]:
    """Both in the same terms: a Package's label has a variant that its metadata may lack."""
    packages = [snapshot.package(name) for snapshot in (old, new)]
    entries = [snapshot.distribution(name) for snapshot in (old, new)]
    if not lists_all(old, new):
        return [_build(one, s.packages_complete) for one, s in zip(packages, (old, new))]
    if all(entries) and not all(packages):
        return [_build(entry) for entry in entries]
    return [_build(package or entry) for package, entry in zip(packages, entries)]


def _build(found: Package | Installed | None, is_complete: bool = True) -> str:
    if not found:
        return ABSENT if is_complete else UNKNOWN
    return found.label.removeprefix(found.name).strip() or "installed"


def _state(package: Package) -> str:
    """What can differ between two installs of one build."""
    targets = sorted({target for code in package.code for target in code.targets})
    states = [
        f"shadowed by {package.shadowed_by}" if package.shadowed_by else "",
        f"{len(package.damage)} damaged" if package.damage else "",
        f"shared with {package.overlaps[0].other}" if package.overlaps else "",
        "without CUDA" if package.has_cuda is False else "",
    ]
    built = f"built for {' '.join(map(str, targets))}" if targets else "intact"
    return ", ".join(filter(None, states)) or built


def _copies(snapshot: Snapshot, package: Package) -> dict[str, str]:
    """Which copy of each library the package gets."""
    if not package.linkage:
        return {}
    found = {library.name: _copy(snapshot, library.winner) for library in package.linkage.libraries}
    return {**found, **{library.name: "not found" for library in package.linkage.missing}}


def _copy(snapshot: Snapshot, copy: Copy) -> str:
    """A wheel's copy is known by its owner, so that moving the environment changes nothing."""
    if copy.owner and snapshot.package(copy.owner):
        return f"the copy in {copy.owner}"
    return f"{copy.path} ({copy.version})" if copy.version else copy.path
