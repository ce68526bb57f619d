"""One member of the stack asks for what another does not have."""

from __future__ import annotations

from collections.abc import Iterator

from cudawhy.formats.requirement import Need
from cudawhy.knowledge.fixes import fixes_for
from cudawhy.model.action import Fix, Install, InstallTorch, Run
from cudawhy.model.details.stack import Skew
from cudawhy.model.problem import Problem
from cudawhy.plan.cures import cure_for, known_fixes
from cudawhy.plan.validated import is_plain_requirement
from cudawhy.remedy.dialects.fix_command import fix_command
from cudawhy.remedy.situation import Situation
from cudawhy.rules.requirements import range_for_all


def skew_fixes(problem: Problem, skew: Skew, situation: Situation) -> Iterator[Fix]:
    snapshot = situation.snapshot
    wanted = cure_for(snapshot, skew)
    if planned := situation.planned(problem):
        yield from planned
    elif wanted:
        when = "" if problem.severity == "error" else ", if your program fails there"
        yield Fix(f"Install {wanted}{when}.", (Install((str(wanted),)),))
    elif skew.provider == "torch" and not snapshot.distribution("torch"):
        need = range_for_all(snapshot, Need("torch"))
        specifier = need.specifier if need and is_plain_requirement(str(need)) else ""
        yield Fix("Install torch.", (InstallTorch(specifier),))
    else:
        yield from fixes_for(known_fixes(skew), situation.place)
    if problem.severity != "error":
        return
    if snapshot.is_first_hand and snapshot.interpreter:
        unasked = ("--yes",) if situation.place.is_notebook else ()  # a cell has no terminal
        search = fix_command(situation, "--verify", "--apply", *unasked)
        say = "Have `cudawhy fix --verify` find versions that work together, in a copy."
        yield Fix(say, (Run(search, system=""),))
    if wanted:
        return
    if snapshot.distribution(skew.provider) and skew.provider != skew.asker:
        yield Fix(f"Install releases of {skew.asker} and {skew.provider} from the same time.")
    elif skew.kind == "module":
        yield Fix(f"Install the package that has {skew.wanted}.")
