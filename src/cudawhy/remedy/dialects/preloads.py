"""The start-up hook. Only cudawhy writes it, so that cudawhy can take it back."""

from __future__ import annotations

from cudawhy.model.plan import Preload
from cudawhy.remedy.dialects.fix_command import fix_command
from cudawhy.remedy.dialects.installers import RESTART
from cudawhy.remedy.dialects.spelling import Spellers, Spelling
from cudawhy.remedy.situation import Situation

_HOW = "This writes a small start-up hook into the environment, which `fix --undo` removes."


def preload(action: Preload, situation: Situation) -> Spelling:
    place = situation.place
    command = fix_command(situation, "--apply", "--yes")
    return Spelling((command,), words=f"{_HOW} {RESTART}" if place.is_notebook else _HOW)


SPELLERS: Spellers = {Preload: preload}
