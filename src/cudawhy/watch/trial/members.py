"""Chooses what a user would import, with which steps, and after which framework."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from cudawhy.formats.requirement import parse_need
from cudawhy.knowledge.packages import traits_of
from cudawhy.model.installed import Installed
from cudawhy.model.package import canonical_name
from cudawhy.model.snapshot import Snapshot
from cudawhy.model.trial import Member
from cudawhy.plan.moves import reached
from cudawhy.probe.trial.frameworks import FRAMEWORKS, OPERATORS
from cudawhy.probe.trial.steps import STEPS
from cudawhy.rules.subjects import is_gpu_package

_SHARED = ("tensorflow", "torch", "jax")  # slow to import, and safe to fork until they compute
_MOST_MODULES = 5  # of a distribution whose name does not say which is the main one
_KNOWN = {*STEPS, *FRAMEWORKS, *OPERATORS}
_NOT_FOR_IMPORT = (
    r"_.*|.*_tests?|tests?(_.*)?|testing|(example|sample|script|doc|demo|tool|util|benchmark"
    r"|tutorial|notebook|experiment|config|recipe)s?|setup|conftest|build|bin|src|data|third_party"
)


def members_of(snapshot: Snapshot, only: Collection[str] = ()) -> list[Member]:
    """What others build on comes first. `only` names distributions."""
    graph = _Graph(snapshot)
    found: dict[str, Member] = {}
    for one in sorted(snapshot.installed, key=lambda d: len(graph.below[d.name])):
        for member in graph.members(one) if not only or one.name in only else ():
            # Some of the best known, such as TRL, do not declare the framework that they need.
            is_known = member.module in _KNOWN and (one.role or member.first)
            if only or one.role == "used" or is_known:
                found.setdefault(member.module, member)
    for broken in snapshot.broken_imports:  # the run confirms or withdraws what was only read
        owner = next((m for m in found.values() if m.distribution == broken.member), None)
        if owner:
            found.setdefault(broken.module, Member(broken.module, broken.member, owner.first))
    return sorted(found.values(), key=lambda member: not member.has_kernels)


class _Graph:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        needs = {
            one.name: {need.name for need in filter(None, map(parse_need, one.requires))}
            for one in snapshot.installed
        }
        self.below = {name: reached([name], needs) for name in needs}
        self._required = {name for user, names in needs.items() for name in names - {user}}
        self._modules = {one.name: _modules(one) for one in snapshot.installed}
        self._present = {module for one in snapshot.installed for module in one.modules}

    def members(self, one: Installed) -> Iterator[Member]:
        traits, modules = traits_of(one.name), self._modules[one.name]
        is_torchs = traits.family == "triton" and "torch" in self._present  # under any name
        is_aside = one.name in self._required or len(modules) > 1 or is_torchs
        for module in modules:
            is_incidental = is_aside and (module not in _KNOWN or one.role == "needed")
            steps = self._steps(module, one)
            yield Member(
                module,
                one.name,
                first=self._first(module, one),
                steps=steps,
                gpu_steps=tuple(name for name in steps if STEPS[module][name].is_for_gpu),
                side_steps=tuple(name for name in steps if STEPS[module][name].is_side),
                is_framework=traits.family == module
                and not (traits.gpu_is_optional or is_incidental),
                has_kernels=module in FRAMEWORKS,
                companions=tuple(n for n in OPERATORS if module == "torch" and n in self._present),
                is_incidental=is_incidental,
            )

    def _first(self, module: str, one: Installed) -> str:
        """The framework that the import would bring in anyway."""
        if module in FRAMEWORKS:
            return module if module in _SHARED else ""
        below = {name for found in self.below[one.name] for name in self._modules.get(found, ())}
        steps = (step for name in (module, *sorted(below)) for step in STEPS.get(name, {}).values())
        wanted = [name for name in _SHARED if name in below]
        wanted += [name for step in steps for name in step.after if name in _SHARED]
        return next((name for name in wanted if name in self._present), "")

    def _steps(self, module: str, one: Installed) -> tuple[str, ...]:
        return tuple(
            name
            for name, step in STEPS.get(module, {}).items()
            if self._present.issuperset(step.needs)
            and (not step.is_for_gpu or self._is_meant_for_gpu(one.name))
        )

    def _is_meant_for_gpu(self, name: str) -> bool:
        """Numba is not, beside a framework or as somebody's dependency."""
        if not traits_of(name).gpu_is_optional:
            return True
        others = (one for one in self._snapshot.packages if one.name != name)
        return name not in self._required and not any(map(is_gpu_package, others))


def _modules(one: Installed) -> list[str]:
    family = traits_of(one.name).family
    if family in FRAMEWORKS and family not in one.modules:
        return []  # a part that the framework loads itself
    public = [
        name
        for name in one.modules
        if not any(re.fullmatch(_NOT_FOR_IMPORT, part) for part in name.split("."))
    ]
    own = [name for name in public if canonical_name(name) == one.name]
    return own or [name for name in public if name in _KNOWN] or public[:_MOST_MODULES]
