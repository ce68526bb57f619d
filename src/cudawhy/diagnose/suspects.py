"""Ranks the distributions that changed since a program worked, by its traceback."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from cudawhy.diagnose.owners import module_at, owners_of
from cudawhy.formats.requirement import parse_need
from cudawhy.logs.last_failure import Failure
from cudawhy.model.snapshot import Snapshot

_LACKING = (
    r"(?:No module named|cannot import name \S+ from|(?<!initialized )module"
    r"(?= \S+ has no attribute)|(?:Could not import|[Ff]ailed to import) module) '([\w.]+)'"
)
# What a caller meets when the code that it calls has another shape than it was written for.
_MISFIT = (
    r"unexpected keyword argument|required (?:positional|keyword-only) argument|multiple values for"
    r"|takes .{1,40} arguments?|abstract class|metaclass conflict|type object '\w+' has no attr"
    r"|'(?!(?:NoneType|str|bytes|int|float|bool|list|tuple|dict|set|function)')[\w.]+' object has"
    r" no|was removed|has been removed"
)
_OF_THE_WORLD = (
    r"Memory|Timeout|Connect|HTTP|SSL|URL|Permission|FileNotFound|FileExists|Directory|Interrupt"
    r"|BrokenPipe|gaierror|\[Errno|out of memory|[Uu]nable to allocate|can't allocate"
)
_IMPORTED = "is imported by the file that fails"


class Suspect(NamedTuple):
    name: str
    why: str  # completes "NAME ..."


class Suspicion(NamedTuple):
    failure: Failure
    suspects: tuple[Suspect, ...]  # the likeliest first
    is_likely: bool  # False: other input could cause the same failure


class Runs(NamedTuple):
    good: Snapshot
    failed: Snapshot
    is_same_program: bool
    imports: Mapping[str, Sequence[str]]  # the modules that each failing file imports

    def has_changed(self, name: str) -> bool:
        was, now = self.good.distribution(name), self.failed.distribution(name)
        return (was and was.version) != (now and now.version)

    def owners(self, modules: Iterable[str]) -> list[str]:
        found = (n for m in modules for s in (self.good, self.failed) for n in owners_of(m, s))
        return list(dict.fromkeys(found))


def suspicion_of(failures: Sequence[Failure], runs: Runs) -> Suspicion | None:
    """`failures` are one chain of exceptions, the last first."""
    if not failures or not (runs.good.installed and runs.failed.installed):
        return None
    if any(re.search(_OF_THE_WORLD, _kind(failure)) for failure in failures):
        return None
    found = [one for failure in failures if (one := _suspicion(failure, runs))]
    return max(found, key=lambda one: one.is_likely, default=None)


def _kind(failure: Failure) -> str:
    """A missing name may itself be "HTTPClient"."""
    is_of_names = failure.name.endswith(("ImportError", "ModuleNotFoundError", "AttributeError"))
    return "" if is_of_names or failure.name == "TypeError" else failure.quote


def _suspicion(failure: Failure, runs: Runs) -> Suspicion | None:
    modules = [module_at(frame.path) for frame in reversed(failure.frames)]
    passed = [name for name in runs.owners(filter(None, modules)) if runs.failed.distribution(name)]
    if passed and not runs.good.distribution(passed[-1]):
        return None  # what the program called was not there before, so it never worked
    lacking = re.search(_LACKING, failure.message)
    is_misfit = bool(re.search(_MISFIT, failure.message)) or failure.name == "ImportError"
    is_between_packages = failure.is_importing or bool(lacking and _is_asked_by_a_package(failure))
    if not (runs.is_same_program or is_between_packages):
        return None  # the edit is the likelier cause
    leads: Iterable[Suspect]
    if lacking:
        leads = _of_a_missing_name(lacking[1], passed, runs)
    elif is_misfit and not modules[0]:
        leads = _called_by_the_program(failure, runs)
    else:
        leads = _around(failure, passed, runs, is_misfit)
    changed: dict[str, Suspect] = {}
    for lead in leads:
        if runs.has_changed(lead.name):
            changed.setdefault(lead.name, lead)
    suspects = tuple(changed.values())
    if not suspects:
        return None
    is_traced = modules[0] or suspects[0].why != _IMPORTED
    is_likely = is_between_packages or lacking or (is_misfit and is_traced)
    return Suspicion(failure, suspects, bool(is_likely))


def _is_asked_by_a_package(failure: Failure) -> bool:
    """A module's own __getattr__ raises for the name that its caller wants."""
    asking = [frame for frame in failure.frames if not frame.source.startswith("raise ")]
    return bool(asking and module_at(asking[-1].path))


def _of_a_missing_name(module: str, passed: list[str], runs: Runs) -> Iterator[Suspect]:
    providers = runs.owners([module])
    # One that has only just come cannot have lost a name.
    yield from (
        Suspect(name, f"is the package of {module}")
        for name in providers
        if runs.good.distribution(name)
    )
    yield from _in_frames([name for name in passed if name not in providers])


def _called_by_the_program(failure: Failure, runs: Runs) -> Iterator[Suspect]:
    """A call that does not fit fails in the caller, and leaves no frame of the package."""
    words = re.findall(r"\b([a-z_]\w*)\.", f"{failure.message} {failure.frames[-1].source}")
    imported = runs.imports.get(failure.frames[-1].path, ())
    tops = {module.partition(".")[0] for module in imported}
    named = runs.owners(word for word in words if word in tops or not tops)
    yield from (Suspect(name, "is named in the line that fails") for name in named)
    if not named:
        yield from (Suspect(name, _IMPORTED) for name in runs.owners(imported))


def _around(failure: Failure, passed: list[str], runs: Runs, is_misfit: bool) -> Iterator[Suspect]:
    if not (is_misfit or failure.is_importing):
        yield from _in_frames(passed[:1])
        return
    without_paths = re.sub(r"\S*[/\\]\S*", "", failure.message)
    named = runs.owners(
        re.findall(r"[A-Za-z][\w-]+", f"{without_paths} {failure.frames[-1].source}")
    )
    # An optional package is imported and not required.
    imported = runs.owners(runs.imports.get(failure.frames[-1].path, ()))
    related = {*imported, *_required_by(passed, runs.failed)}
    leads = [Suspect(name, "is named in the failure") for name in named if name in related]
    leads += _in_frames(passed)
    if is_misfit and not any(runs.has_changed(lead.name) for lead in leads):
        leads = [Suspect(name, _IMPORTED) for name in imported]
    if is_misfit and not any(runs.has_changed(lead.name) for lead in leads):
        required = _required_by(passed[:1], runs.failed)
        leads = [Suspect(name, f"is required by {passed[0]}") for name in required]
    yield from leads


def _in_frames(passed: Sequence[str]) -> Iterator[Suspect]:
    yield from (Suspect(name, "has the code that fails") for name in passed[:1])
    yield from (Suspect(name, "calls the code that fails") for name in passed[1:])


def _required_by(names: Sequence[str], snapshot: Snapshot) -> list[str]:
    askers = filter(None, map(snapshot.distribution, names))
    return [need.name for asker in askers for need in map(parse_need, asker.requires) if need]
