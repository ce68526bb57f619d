"""What people do to a working stack, drawn by chance."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from random import Random

from tools.differential.bases import Base
from tools.differential.environment import WHEELS_ONLY, Environment
from tools.differential.stacks import DATES, LATEST, NEW_TORCH, OLD_TORCH, RIVALS, is_huge

MOVE, MOVE_ALONE, REMOVE, RIVAL, NOTHING = "move", "move-alone", "remove", "rival", "nothing"
_MOST_HALF_YEARS, _MOST_REPEATS = 8, 1000


class Impossible(Exception):
    """This disturbance cannot be made, or would change nothing."""


@dataclass(frozen=True)
class Disturbance:
    kind: str
    stack: str
    package: str = ""
    date: str = ""  # of the release to install
    rival: str = ""
    rival_leaves: bool = False  # and takes the shared files with it


def proposals(kind: str, bases: Sequence[Base], seed: int) -> Iterator[Disturbance]:
    """Different ones, until there are no more. They depend on nothing but the arguments."""
    chance, seen, repeats = Random(f"{seed} {kind}"), set(), 0
    while repeats < _MOST_REPEATS:
        base = chance.choice(bases)
        drawn = _DRAW[kind](kind, base, chance)
        # In each stack, a package moves once each way.
        key = drawn and (base.name, drawn.package, drawn.rival, drawn.date > base.date)
        if drawn is None or key in seen:
            repeats += 1
            continue
        seen.add(key)
        yield drawn


def _nothing(kind: str, base: Base, chance: Random) -> Disturbance:
    return Disturbance(kind, base.name)


def _move(kind: str, base: Base, chance: Random) -> Disturbance | None:
    name = _pick(base, [n for n in base.versions if n == "torch" or not is_huge(n)], chance)
    if name == "torch":
        return Disturbance(kind, base.name, name, LATEST)
    return Disturbance(kind, base.name, name, _other_date(base, chance)) if name else None


def _remove(kind: str, base: Base, chance: Random) -> Disturbance | None:
    # Nothing shows that a package is missing if no other requires it.
    name = _pick(base, [name for name, count in base.dependents.items() if count], chance)
    return Disturbance(kind, base.name, name) if name else None


def _rival(kind: str, base: Base, chance: Random) -> Disturbance | None:
    pairs = [(name, rival) for name in base.versions for rival in RIVALS.get(name, ())]
    if not (pairs := [pair for pair in pairs if pair[1] not in base.versions]):
        return None
    name, rival = chance.choice(pairs)
    date = chance.choice((base.date, _other_date(base, chance)))
    return Disturbance(kind, base.name, name, date, rival, chance.random() < 0.4)


_DRAW: dict[str, Callable[[str, Base, Random], Disturbance | None]] = {
    NOTHING: _nothing,
    MOVE: _move,
    MOVE_ALONE: _move,
    REMOVE: _remove,
    RIVAL: _rival,
}


def _pick(base: Base, names: Sequence[str], chance: Random) -> str | None:
    """Mostly what people name themselves, and what much else is built on."""

    def weight(name: str) -> float:
        known = name in base.asked or name in base.members
        return (1 if name in base.loaded else 0.1) * (min(base.dependents[name], 4) + 4 * known)

    weights = [weight(name) for name in names]
    return chance.choices(names, weights)[0] if any(weights) else None


def _other_date(base: Base, chance: Random) -> str:
    here = DATES.index(base.date)
    earlier = DATES[max(0, here - _MOST_HALF_YEARS) : max(0, here - 1)]
    later = DATES[here + 2 : here + _MOST_HALF_YEARS + 1]
    return chance.choice(chance.choice([side for side in (earlier, later) if side]))


def commands(disturbance: Disturbance, base: Base, made: Environment) -> list[list[str]]:
    """The arguments of `uv pip` that do it. `made` holds the undisturbed stack."""
    if disturbance.kind == NOTHING:
        return []
    if disturbance.kind == REMOVE:
        return [["uninstall", disturbance.package]]
    name, alone = disturbance.rival or disturbance.package, disturbance.kind == MOVE_ALONE
    if name == "torch":  # only between the releases that the stacks have downloaded anyway
        pin, date = (OLD_TORCH if NEW_TORCH in base.pins else NEW_TORCH), LATEST
    else:
        pin, date = _release(name, disturbance.date, made), max(base.date, disturbance.date)
    if pin in base.pins:
        raise Impossible(f"{pin} is installed already")
    install = ["install", pin, *["--no-deps"] * alone, WHEELS_ONLY, f"--exclude-newer={date}"]
    if name != "torch" and not alone:
        _refuse_huge_downloads(install, made)
    return [install, *[["uninstall", name]] * disturbance.rival_leaves]


def _release(name: str, date: str, made: Environment) -> str:
    """The newest on that day, or failing that the first day after it, with a wheel."""
    for day in DATES[DATES.index(date) :][:5]:
        options = ("--no-deps", "--no-header", "--no-annotate", f"--exclude-newer={day}")
        done = made.pip("compile", "-", *options, WHEELS_ONLY, given=name)
        if done.status == 0:
            return done.stdout.strip()
    raise Impossible(f"{name} has no wheel of that time")


def _refuse_huge_downloads(install: Sequence[str], made: Environment) -> None:
    done = made.pip(*install, "--dry-run")
    if done.status != 0:
        raise Impossible(f"uv refuses: {done.last_words}")
    if huge := list(filter(is_huge, re.findall(r"^ \+ ([\w.-]+)==", done.stderr, re.MULTILINE))):
        raise Impossible(f"it would download another {huge[0]}")


def carry_out(steps: Sequence[Sequence[str]], made: Environment) -> None:
    for step in steps:
        if (done := made.pip(*step)).status != 0:
            raise Impossible(f"uv refuses: {done.last_words}")
