"""An undisturbed stack: resolved once, and shown to work."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from zlib import crc32

from tools.differential import truth
from tools.differential.environment import WHEELS_ONLY, environment
from tools.differential.packages import name_in
from tools.differential.processes import Failed
from tools.differential.records import remembered
from tools.differential.stacks import Stack


@dataclass(frozen=True)
class Base:
    name: str
    date: str
    asked: list[str]
    versions: dict[str, str]
    members: list[str]
    loaded: list[str]  # what the program imports
    dependents: dict[str, int]  # how many of the others require each

    @property
    def pins(self) -> list[str]:
        return [f"{name}=={version}" for name, version in self.versions.items()]


def base_of(stack: Stack, folder: Path) -> Base:
    path = folder / "stacks" / f"{stack.name}-{crc32(repr(stack).encode()):08x}.json"
    return remembered(path, Base, lambda: _build(stack, folder, path.with_suffix(".txt")))


def _build(stack: Stack, folder: Path, transcript: Path) -> Base:
    asked = [name_in(requirement) for requirement in stack.asked.split()]
    with environment(folder, transcript) as made:
        (made.scratch / "pins.txt").write_text("\n".join(stack.pins.split()))
        options = (WHEELS_ONLY, f"--exclude-newer={stack.date}", "--constraints=pins.txt")
        done = made.pip("install", *options, *stack.asked.split())
        if done.status != 0:
            raise Failed(f"uv could not install {stack.name}: {done.last_words}")
        found, installed = truth.find(made, asked), made.packages()
    if found.state != truth.HEALTHY:
        raise Failed(f"{stack.name} fails undisturbed ({found.why}); see {transcript}")
    dependents = Counter(name for package in installed.values() for name in package.requires)
    return Base(
        stack.name,
        stack.date,
        asked,
        {name: package.version for name, package in installed.items()},
        [name for name, package in installed.items() if package.is_member],
        found.loaded,
        {name: dependents[name] for name in installed},
    )
