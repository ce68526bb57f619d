"""Names both sides of an exception: who asked for what, and who does not have it."""

from __future__ import annotations

import re

from cudawhy.formats.requirement import declared_needs
from cudawhy.knowledge.tables import table
from cudawhy.model.details.stack import Skew
from cudawhy.model.package import canonical_name
from cudawhy.model.snapshot import Snapshot
from cudawhy.model.trial import Raised
from cudawhy.rules.providers import declared_as, installed_as
from cudawhy.rules.requirements import is_met

_LONGEST = 240


def passed_through(raised: Raised, snapshot: Snapshot) -> list[str]:
    """The distribution of each frame that has one, the innermost last."""
    return list(filter(None, (installed_as(module, snapshot) for module in raised.modules)))


def skew_of(member: str, raised: Raised, snapshot: Snapshot) -> Skew:
    chain = passed_through(raised, snapshot) or [member]
    if (module := _absent_module(raised)) and not _is_pythons(module):
        provider = installed_as(module, snapshot) or declared_as(module, snapshot)
        return Skew(member, chain[-1], provider, "module", module)
    name = _absent_name(raised)
    if name and not _is_pythons(name) and (provider := installed_as(name, snapshot)):
        # A module's own __getattr__ may be the innermost frame.
        is_relayed = raised.is_deliberate and "AttributeError" in raised.kinds
        askers = [one for one in chain if one != provider or not is_relayed]
        return Skew(member, askers[-1] if askers else provider, provider, "name", name)
    asker, provider = _suspects(raised, chain, snapshot)
    said = " ".join(raised.headed.partition("\n\n")[0].split())
    said = said if len(said) <= _LONGEST else said[:_LONGEST].rpartition(" ")[0] + "…"
    return Skew(member, asker, provider, "other", said)


def _absent_module(raised: Raised) -> str:
    pattern = r"No module named '([\w.]+)'|No package metadata was found for ([\w.-]+)$"
    found = re.match(pattern, raised.message) if "ImportError" in raised.kinds else None
    return (found[1] or found[2]) if found else ""


def _is_pythons(module: str) -> bool:
    """Or was, in any release. `_lzma` is the compiled part of `lzma`."""
    rows = table("imports")["standard_modules"]
    names = " ".join((rows["names"], *rows["gone"].values())).split()
    return module.partition(".")[0].lstrip("_") in names


def _absent_name(raised: Raised) -> str:
    imported = r"cannot import name '(\w+)' from (?:partially initialized module )?'([\w.]+)'"
    if found := re.match(imported, raised.message):
        return f"{found[2]}.{found[1]}"
    if raised.owner and (found := re.fullmatch(r"cannot import name '(\w+)'", raised.message)):
        return f"{raised.owner}.{found[1]}"
    if "AttributeError" not in raised.kinds:
        return ""
    if found := re.search(r"module '([\w.]+)' has no attribute '(\w+)'", raised.message):
        return f"{found[1]}.{found[2]}"
    found = re.search(r"'(\w+)' (?:object )?has no attribute '(\w+)'", raised.message)
    return f"{raised.owner}.{found[1]}.{found[2]}" if found and raised.owner else ""


def _suspects(raised: Raised, chain: list[str], snapshot: Snapshot) -> tuple[str, str]:
    """The asker and the provider, where the exception has no form that names them."""
    last = chain[-1]
    found = snapshot.distribution(last)
    needs = list(declared_needs(found.requires if found else ()))
    unmet = [need.name for need in needs if not is_met(snapshot, need)]
    prose = re.sub(r"\S*[/\\]\S*", "", raised.message.lower()).replace("pytorch", "torch")
    words = [canonical_name(word) for word in re.findall(r"[a-z][\w-]*\w", prose)]
    others = {need.name for need in needs} | {
        d.name for d in snapshot.installed if d.role == "used"
    }
    called = [installed_as(module, snapshot) for module in (raised.owner, *raised.named) if module]
    for name in (*(w for w in words if w in unmet), *(w for w in words if w in others), *called):
        if name and name != last:
            return last, name
    callers = [name for name in chain if name != last]
    is_own_import = any(installed_as(module, snapshot) == last for module in raised.importing)
    if callers and not is_own_import:
        return callers[-1], last
    return last, unmet[0] if len(unmet) == 1 else ""
