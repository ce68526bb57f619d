"""Spells each action for a place. None means that a person there cannot do it."""

from __future__ import annotations

from cudawhy.model.action import Fix
from cudawhy.model.plan import Step
from cudawhy.remedy.dialects import containers, installers, preloads, schedulers, shell, system
from cudawhy.remedy.dialects.spelling import Spellers, Spelling, together
from cudawhy.remedy.situation import Situation

_SPELLERS: Spellers = {
    **installers.SPELLERS,
    **preloads.SPELLERS,
    **shell.SPELLERS,
    **system.SPELLERS,
    **containers.SPELLERS,
    **schedulers.SPELLERS,
}


def spell(fix: Fix, situation: Situation) -> Spelling | None:
    return together((_SPELLERS[type(one)](one, situation) for one in fix.actions), situation)


def steps_of(fix: Fix, situation: Situation) -> list[Step]:
    """For a plan, as steps that are the user's to take."""
    spelled = spell(fix, situation) or Spelling()
    why = " ".join(filter(None, (fix.say, spelled.words)))
    steps = [Step(argv, False) for argv in spelled.commands]
    steps += [Step((), False, "", spelled.snippet)] if spelled.snippet or not steps else []
    return [steps[0]._replace(why=why), *steps[1:]]
