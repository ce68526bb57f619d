"""The list of distributions after a plan. What an arriving one requires is not known."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from cudawhy.model.installed import Installed
from cudawhy.model.plan import Pick
from cudawhy.model.snapshot import Snapshot
from cudawhy.rules.providers import declared_as


def relisted(snapshot: Snapshot, picks: Sequence[Pick], removed: Collection[str]) -> Snapshot:
    if not snapshot.installed or not (picks or removed):
        return snapshot
    by_name = {one.name: one for one in snapshot.installed if one.name not in removed}
    has_new = any(pick.name not in by_name for pick in picks)
    for pick in picks:
        old = by_name.get(pick.name) or Installed(pick.name, "", "needed")
        version = pick.version if "==" in pick.requirement else ""  # else the installer chooses
        is_same = version == old.version.partition("+")[0]
        by_name[pick.name] = old if is_same else old._replace(version=version, requires=())
    changed = {*removed, *(pick.name for pick in picks), *([""] if has_new else ())}
    broken = (
        one
        for one in snapshot.broken_imports
        if changed.isdisjoint((one.asker, one.provider or declared_as(one.wanted, snapshot)))
    )
    return snapshot._replace(installed=tuple(by_name.values()), broken_imports=tuple(broken))
