"""Chooses what a user would import, with which steps, and after which framework."""

from __future__ import annotations

import re
from collections.abc import Collection

from cudawhy.formats.requirement import declared_needs
from cudawhy.knowledge.packages import traits_of
from cudawhy.model.installed import Installed
from cudawhy.model.snapshot import Snapshot
from cudawhy.model.trial import Member
from cudawhy.probe.trial.frameworks import FRAMEWORKS, OPERATORS
from cudawhy.probe.trial.steps import STEPS
from cudawhy.rules.subjects import is_gpu_package

SHARED = ("torch", "tensorflow", "jax")  # slow to import, and safe to fork until they compute
_NOT_FOR_IMPORT = (
    r"_.*|.*_tests?|tests?(_.*)?|testing|(example|sample|script|doc|demo|tool|util|benchmark"
    r"|tutorial|notebook|experiment|config|recipe)s?|setup|conftest|build|bin|src|data|third_party"
)


def members_of(snapshot: Snapshot, only: Collection[str] = ()) -> list[Member]:
    """What others build on comes first. `only` names distributions."""
    needs = {d.name: {need.name for need in declared_needs(d.requires)} for d in snapshot.installed}
    below = {name: _closure(name, needs) for name in needs}
    required = {name for user, names in needs.items() for name in names if name != user}
    present = {module for found in snapshot.installed for module in found.modules}
    found: dict[str, Member] = {}
    for one in sorted(snapshot.installed, key=lambda d: len(below[d.name])):
        modules = _modules(one) if not only or one.name in only else []
        for module in modules:
            traits = traits_of(one.name)
            is_framework = traits.family == module and not traits.gpu_is_optional
            is_known = module in STEPS or module in FRAMEWORKS or module in OPERATORS
            if not (one.role == "used" or (one.role and is_known) or only):
                continue
            steps = _steps(module, one, present, snapshot)
            uses = {module, *below[one.name], *(n for s in steps for n in STEPS[module][s].needs)}
            is_aside = one.name in required or len(modules) > 1
            member = Member(
                module,
                one.name,
                next(
                    (name for name in (module, *SHARED) if name in uses & present & {*SHARED}), ""
                ),
                steps,
                tuple(name for name in steps if STEPS[module][name].is_for_gpu),
                is_framework and (is_known or not is_aside),
                module in FRAMEWORKS,
                tuple(name for name in OPERATORS if module == "torch" and name in present),
                is_aside and not is_known,
            )
            found.setdefault(module, member)
    return sorted(found.values(), key=lambda member: not member.has_kernels)


def _closure(name: str, needs: dict[str, set[str]]) -> set[str]:
    found, waiting = {name}, [name]
    while waiting:
        new = needs.get(waiting.pop(), set()) - found
        found |= new
        waiting += new
    return found


def _modules(one: Installed) -> list[str]:
    family = traits_of(one.name).family
    if family and family not in one.modules and family in FRAMEWORKS:
        return []  # a part that the framework loads itself
    public = [name for name in one.modules if not re.fullmatch(_NOT_FOR_IMPORT, name)]
    own = [name for name in public if name.lower() == one.name.replace("-", "_")]
    return own or [name for name in public if name in STEPS or name in FRAMEWORKS] or public


def _steps(module: str, one: Installed, present: set[str], snapshot: Snapshot) -> tuple[str, ...]:
    package = snapshot.package(one.name)
    is_for_gpu = bool(package and is_gpu_package(package) and not package.required_by)
    return tuple(
        name
        for name, step in STEPS.get(module, {}).items()
        if present.issuperset(step.needs) and (is_for_gpu or not step.is_for_gpu)
    )
