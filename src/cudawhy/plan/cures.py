"""The range that ends a clash between two members of the stack, where one is known."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from cudawhy.formats.requirement import Need, parse_need
from cudawhy.knowledge.known_issues import bad_pairs, known_issues
from cudawhy.knowledge.packages import is_vendor, traits_of
from cudawhy.model.details.stack import Skew
from cudawhy.model.snapshot import Snapshot
from cudawhy.plan.validated import is_plain_requirement
from cudawhy.rules.requirements import is_met, range_for_all, unmet_needs


def cure_for(snapshot: Snapshot, skew: Skew) -> Need | None:
    """It suits every installed distribution, and leaves the framework where it is."""
    return next(_usable(snapshot, _cures(snapshot, skew)), None)


def also_missing(snapshot: Snapshot, skew: Skew) -> list[Need]:
    """An import stops at the first requirement that is absent, and would stop at the next."""
    own = (need for asker, need in unmet_needs(snapshot) if asker.name == skew.asker)
    absent = (n for n in own if not snapshot.distribution(n.name) and not is_vendor(n.name))
    return [] if snapshot.distribution(skew.provider) else list(_usable(snapshot, absent))


def _usable(snapshot: Snapshot, needs: Iterable[Need]) -> Iterator[Need]:
    for wanted in needs:
        found = snapshot.distribution(wanted.name)
        # A framework's build is the planner's to pick.
        is_fixed = traits_of(wanted.name).family or (found and not found.from_index)
        need = None if is_fixed or is_met(snapshot, wanted) else range_for_all(snapshot, wanted)
        if need and is_plain_requirement(str(need)):
            yield need


def _cures(snapshot: Snapshot, skew: Skew) -> Iterator[Need]:
    for asker, need in unmet_needs(snapshot):
        if (asker.name, need.name) == (skew.asker, skew.provider):
            yield need
    if skew.kind == "range":
        yield from filter(None, [parse_need(skew.wanted)])
    for pair in bad_pairs():
        if pair.needs == skew.wanted and (cure := parse_need(pair.cure)):
            yield from [cure] if cure.name == skew.member else ()
    yield from _known_cures(skew)
    if skew.provider and not snapshot.distribution(skew.provider):
        yield Need(skew.provider)
    if not skew.provider and skew.kind == "module":  # it may lie in one of another name
        yield from also_missing(snapshot, skew)


def _known_cures(skew: Skew) -> Iterator[Need]:
    """What a known issue's fixes install of either side."""
    actions = (action for fix in known_fixes(skew) for action in fix.get("do", ()))
    needs = (parse_need(text) for action in actions for text in action.get("install", ()))
    return (need for need in needs if need and need.name in (skew.asker, skew.provider))


def known_fixes(skew: Skew) -> list[Mapping[str, Any]]:
    """The rows of fixes of the known issues whose message names the same lack."""
    module, _, name = skew.wanted.lower().rpartition(".")
    messages = (f"'{name}' from '{module}'", f"no module named '{skew.wanted.lower()}'")
    issues = known_issues().values() if skew.kind in ("module", "name") else ()
    # A second message in the example marks an application's or an installer's own failure.
    rows = (one.row for one in issues if len(re.findall(r"(?m)^\S", one.row["example"])) == 1)
    alike = (row for row in rows if any(one in row["example"].lower() for one in messages))
    return [fix for row in alike for fix in row.get("fixes", ())]
