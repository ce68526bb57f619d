"""`cudawhy fix` for the same environment and machine, as this person can run it."""

from __future__ import annotations

import sys
from collections.abc import Iterator

from cudawhy.model.evidence import Command
from cudawhy.model.machine import Machine
from cudawhy.remedy.situation import Situation


def fix_command(situation: Situation, *options: str) -> Command:
    place = situation.place
    # Under uvx or in a portable app, the user's shell has no `cudawhy`.
    program = ("!python" if place.is_notebook else sys.executable, "-m", "cudawhy")
    what_if = _what_if(situation.snapshot.machine)
    return (*program, "fix", *options, "--python", place.python, *what_if)


def _what_if(machine: Machine) -> Iterator[str]:
    """So that it plans for the machine that this plan is for."""
    assumed = (gpu.capability for gpu in machine.gpus or () if gpu.origin.basis == "assumed")
    for capability in dict.fromkeys(filter(None, assumed)):
        yield from ("--gpu", str(capability))
    if machine.driver and machine.driver.version and machine.driver.origin.basis == "assumed":
        yield from ("--driver", str(machine.driver.version))
