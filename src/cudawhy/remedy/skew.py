"""One member of the stack asks for what another does not have."""

from __future__ import annotations

from collections.abc import Iterator

from cudawhy.knowledge.packages import traits_of
from cudawhy.model.action import Fix, Install, Run
from cudawhy.model.details.stack import Skew
from cudawhy.model.problem import Problem
from cudawhy.plan.validated import is_plain_requirement
from cudawhy.remedy.situation import Situation
from cudawhy.rules.requirements import requirement_to_meet


def skew_fixes(problem: Problem, skew: Skew, situation: Situation) -> Iterator[Fix]:
    snapshot = situation.snapshot
    wanted = str(requirement_to_meet(snapshot, skew.asker, skew.provider) or "")
    is_installable = is_plain_requirement(wanted) and not traits_of(skew.provider).family
    if planned := situation.planned(problem):
        yield from planned
    elif is_installable:
        when = "" if problem.severity == "error" else ", if your program fails there"
        yield Fix(f"Install {wanted}{when}.", (Install((wanted,)),))
    if problem.severity != "error":
        return
    if snapshot.is_first_hand and snapshot.interpreter:
        search = ("cudawhy", "fix", "--verify", "--apply", "--python", *snapshot.python())
        say = "Have cudawhy find versions that work together; it tries them in a copy first."
        yield Fix(say, (Run(search, system=""),))
    if snapshot.distribution(skew.provider) and skew.provider != skew.asker:
        yield Fix(f"Install releases of {skew.asker} and {skew.provider} from the same time.")
    elif not is_installable and skew.kind == "module":
        yield Fix(f"Install the package that has {skew.wanted}.")
