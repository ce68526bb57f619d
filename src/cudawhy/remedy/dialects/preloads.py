"""The start-up hook. Only cudawhy writes it, so that cudawhy can take it back."""

from __future__ import annotations

import sys
from collections.abc import Iterator

from cudawhy.model.machine import Machine
from cudawhy.model.plan import Preload
from cudawhy.remedy.dialects.installers import RESTART
from cudawhy.remedy.dialects.spelling import Spellers, Spelling
from cudawhy.remedy.situation import Situation

_HOW = "This writes a small start-up hook into the environment, which `fix --undo` removes."


def preload(action: Preload, situation: Situation) -> Spelling:
    place = situation.place
    # Under uvx or in a portable app, the user's shell has no `cudawhy`.
    program = ("!python" if place.is_notebook else sys.executable, "-m", "cudawhy")
    what_if = _what_if(situation.snapshot.machine)
    command = (*program, "fix", "--apply", "--yes", "--python", place.python, *what_if)
    return Spelling((command,), words=f"{_HOW} {RESTART}" if place.is_notebook else _HOW)


def _what_if(machine: Machine) -> Iterator[str]:
    """So that it plans for the machine that this plan is for."""
    assumed = (gpu.capability for gpu in machine.gpus or () if gpu.origin.basis == "assumed")
    for capability in dict.fromkeys(filter(None, assumed)):
        yield from ("--gpu", str(capability))
    if machine.driver and machine.driver.version and machine.driver.origin.basis == "assumed":
        yield from ("--driver", str(machine.driver.version))


SPELLERS: Spellers = {Preload: preload}
