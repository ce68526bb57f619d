"""The installs that bring some distributions back to their versions in a saved snapshot."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from cudawhy.formats.requirement import declared_needs, satisfies
from cudawhy.knowledge.catalogue import family_of, find_build
from cudawhy.knowledge.packages import is_vendor, traits_of
from cudawhy.model.action import Action, Fix, Install, Remove
from cudawhy.model.installed import Installed
from cudawhy.model.snapshot import Snapshot
from cudawhy.model.words import listed
from cudawhy.plan.installs import pick_of
from cudawhy.plan.validated import is_plain_requirement

_RELEASE = r"(?:\d+!)?\d+(?:\.\d+)*(?:(?:a|b|rc)\d+)?(?:\.post\d+)?"


def go_back(names: Sequence[str], good: Snapshot, now: Snapshot) -> Fix:
    """With no actions where an index is not known to have one of those versions."""
    moving = _with_those_tied_to(names, good, now)
    olds = [one for name in moving if (one := good.distribution(name))]
    added = [name for name in moving if not good.distribution(name)]
    goal = listed([*(old.label for old in olds), *(f"no {name}" for name in added)], most=4)
    say = f"Go back to what worked: {goal}."
    by_index: dict[str | None, list[str]] = defaultdict(list)
    for old in olds:
        source = _source(old, good, now)
        if not source:
            return Fix(f"{say} Install {old.name} the way that it was installed then.")
        by_index[source[1]].append(source[0])
    if not all(map(is_plain_requirement, added)):
        return Fix(say)
    actions: list[Action] = [Remove(tuple(added))] if added else []
    # A framework's own index comes first, or the others would fetch the default build of it.
    for index in sorted(by_index, key=lambda index: index is None):
        actions.append(Install(tuple(by_index[index]), ("--index-url", index) if index else ()))
    if left := _left_unmet(moving, good, now):
        say += f" That does not suit {listed(left, most=3)}, which came since."
    return Fix(say, tuple(actions))


def _source(old: Installed, good: Snapshot, now: Snapshot) -> tuple[str, str | None] | None:
    """A requirement and its index. The snapshot's text is checked, and the index is ours."""
    package = good.package(old.name)
    if not old.from_index:
        return None
    if package and package.variant:
        build = find_build(old.name, old.version, package.variant, now.machine.platform)
        if build and not build.url:
            pick = pick_of(build, None)
            return pick.requirement, pick.index_url
    pin = f"{old.name}=={old.version}"
    return (
        (pin, None) if re.fullmatch(_RELEASE, old.version) and is_plain_requirement(pin) else None
    )


def _with_those_tied_to(names: Sequence[str], good: Snapshot, now: Snapshot) -> list[str]:
    """An installer would leave a newer package beside an older one that it cannot use."""
    moving = list(names)
    for name in moving:  # which grows
        moving += [other for other in dict.fromkeys(_tied(name, good, now)) if other not in moving]
    return moving


def _tied(name: str, good: Snapshot, now: Snapshot) -> Iterator[str]:
    old = good.distribution(name)
    for other in now.installed:
        was = good.distribution(other.name)
        # A framework brings NVIDIA's wheels in the versions that it wants.
        if not was or was.version == other.version or is_vendor(other.name):
            continue
        is_built_for = traits_of(other.name).companion_of == name
        is_its_part = family_of(name) and family_of(name) == family_of(other.name)
        is_refused = _refuses(other, name, old) or (old and _refuses(old, other.name, other))
        if is_built_for or is_its_part or is_refused:
            yield other.name


def _refuses(asker: Installed, name: str, provider: Installed | None) -> bool:
    needs = (need for need in declared_needs(asker.requires) if need.name == name)
    return any(not provider or not satisfies(provider.version, n.specifier) for n in needs)


def _left_unmet(moving: Sequence[str], good: Snapshot, now: Snapshot) -> list[str]:
    added = (one for one in now.installed if not good.distribution(one.name))
    return [
        one.name
        for one in added
        if one.name not in moving and any(_refuses(one, n, good.distribution(n)) for n in moving)
    ]
