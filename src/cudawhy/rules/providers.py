"""Which distribution has a module, or would have it."""

from __future__ import annotations

import re

from cudawhy.knowledge.messages import (
    distribution_of,
    is_known_distribution,
    names_table,
    requirement_for,
)
from cudawhy.model.package import canonical_name
from cudawhy.model.snapshot import Snapshot
from cudawhy.rules.requirements import unmet_needs


def installed_as(module: str, snapshot: Snapshot) -> str:
    """The distribution that has this module, or its top package. Empty if none does."""
    parts = module.split(".")
    names = {".".join(parts[: size + 1]) for size in range(len(parts))}
    owners = [one.name for one in snapshot.installed if names.intersection(one.modules)]
    guesses = [name for name in _likely_names(module) if snapshot.distribution(name)]
    return next((name for name in guesses if name in owners or not owners), "".join(owners[:1]))


def _likely_names(module: str) -> list[str]:
    parts, names = module.split("."), names_table()
    dotted = [canonical_name("-".join(parts[:size])) for size in range(len(parts), 0, -1)]
    known = (names[table].get(parts[0]) for table in ("frameworks", "extensions", "other_modules"))
    return [*dotted[:-1], *filter(None, known), dotted[-1]]


def declared_as(module: str, snapshot: Snapshot) -> str:
    """The absent distribution that has the module. Never a guess, since it may be installed."""
    guesses = _likely_names(module)
    absent = [
        need.name for _, need in unmet_needs(snapshot) if not snapshot.distribution(need.name)
    ]
    top = re.escape(canonical_name(module.partition(".")[0]))
    alike = rf"(py|python-)?{top}(-?py|-python)?|({'|'.join(map(re.escape, guesses))})(-.+)?"
    declared = [name for name in guesses if name in absent]
    declared += [name for name in absent if re.fullmatch(alike, name)]
    is_known = is_known_distribution(module) or distribution_of(module.partition(".")[0])
    return next(iter(declared), requirement_for(module) if is_known else "")
