"""Lets a package find libraries that it does not look for, with no variable to set."""

from __future__ import annotations

import re
from collections.abc import Sequence

from cudawhy.model.action import Fix
from cudawhy.model.plan import Pick, Preload
from cudawhy.model.snapshot import Snapshot
from cudawhy.model.words import listed
from cudawhy.plan.system_libraries import preload_fixes, titles


def can_preload(snapshot: Snapshot, names: Sequence[str] = ()) -> bool:
    """Only `fix --apply` writes the hook. A loaded library answers only to its numbered name."""
    python = snapshot.interpreter
    is_ours = snapshot.is_first_hand and python and not python.externally_managed
    are_numbered = all(re.search(r"\.so\.\d|\.dll$", name.lower()) for name in names)
    return bool(is_ours and are_numbered)


def preload_fix(package: str, names: Sequence[str], aside: Sequence[Pick] = ()) -> Fix:
    what = titles(names) or listed(names, most=3) or "NVIDIA's libraries"
    say = f"Have {package} load {what} whenever it is imported."
    if aside:
        wheels = listed(pick.requirement for pick in aside)
        say = f"Put {wheels} in a folder of its own, so that no other package's is replaced. {say}"
    return Fix(say, (Preload(package, tuple(names), tuple(aside)),))


def finding_wheels(name: str, version: str | None, snapshot: Snapshot) -> list[Fix]:
    """For a package that looks into the wheels of its own extras only when a program asks it to."""
    by_hand = preload_fixes(name, version)
    return [preload_fix(name, ())] if by_hand and can_preload(snapshot) else by_hand
