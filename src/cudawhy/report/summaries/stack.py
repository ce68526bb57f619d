"""The summaries of problems between the members of a stack."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Callable

from cudawhy.model.details.stack import Skew
from cudawhy.model.snapshot import Snapshot


def _skew(code: str, skew: Skew, snapshot: Snapshot) -> str:
    member, asker = snapshot.label_of(skew.member), snapshot.label_of(skew.asker)
    provider = snapshot.distribution(skew.provider)
    if skew.kind == "range":
        found = f"{provider.label} is installed" if provider else "it is not installed"
        through = "" if skew.asker == skew.member else f"{member} fails: "
        return f"{through}{asker} requires {skew.wanted}, but {found}."
    who = "it" if skew.asker in (skew.member, "") else asker
    if skew.kind == "other":
        beside = f" with {provider.label}" if provider and provider.name != skew.member else ""
        inside = "" if who == "it" else f", in {asker}"
        return f"{member} fails{beside}{inside}: {skew.wanted.rstrip('.')}."
    needs = f"{member} fails: {who} needs {skew.wanted}"
    if provider:
        return f"{needs}, which {provider.label} does not have."
    if skew.provider in ("", skew.wanted):
        return f"{needs}, which is not installed."
    return f"{needs}, and {skew.provider} is not installed."


SUMMARIES: Mapping[type, Callable[[str, Any, Snapshot], str]] = {Skew: _skew}
