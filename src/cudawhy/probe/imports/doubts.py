"""Which members give reason for doubt. This only steers the tracing; the rules judge them."""

import operator
import re
from typing import Dict, List, Optional, Set, Tuple

from ..python.distributions import Distribution, numbers
from ..python.stack import Stack, required_name

_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def seemingly_unmet(stack: Stack) -> Set[Tuple[str, str]]:
    """Each as who requires, and what."""
    lines = ((d.name, line) for d in stack.distributions for line in d.requirements)
    needs = ((asker, required_name(line), line) for asker, line in lines)
    return {
        (asker, name)
        for asker, name, line in needs
        if _seems_unmet(line, stack.by_name.get(name), stack) and not stack.is_vendor(name)
    }


def is_older(stack: Stack, name: str) -> bool:
    """An installed distribution has no date, but most tools left metadata 2.1 behind in 2025."""
    own = stack.by_name[name]
    needed = (stack.by_name.get(required_name(line)) for line in own.requirements)
    return any(own.metadata_format <= "2.1" < one.metadata_format for one in needed if one)


def with_their_users(stack: Stack, names: Set[str]) -> Set[str]:
    users: Dict[str, List[str]] = {}
    for distribution in stack.distributions if names else ():
        for line in distribution.requirements:
            users.setdefault(required_name(line), []).append(distribution.name)
    found, waiting = set(names), list(names)
    while waiting:
        new = set(users.get(waiting.pop(), ())) - found
        found |= new
        waiting += new
    return found


def _seems_unmet(line: str, found: Optional[Distribution], stack: Stack) -> bool:
    requirement, _, marker = line.partition(";")
    pythons = re.findall(r"""python_(?:full_)?version *([<>=!]+) *['"]([\d.]+)""", marker)
    if not all(_holds(stack.python.short_version, *clause) for clause in pythons):
        return False
    if not found:
        return not re.search("platform|os_name|implementation", marker)
    clauses = re.findall(r"([<>=~!]+) *([\d.]+\*?)", requirement)
    return not all(_holds(found.version, *clause) for clause in clauses)


def _holds(version: str, sign: str, bound: str) -> bool:
    have, want = numbers(version), numbers(bound)
    if sign in _COMPARISONS:
        return bool(_COMPARISONS[sign](have, want))
    shared = bound.count(".") if sign == "~=" or bound.endswith("*") else 3
    return (have[:shared] == want[:shared] and have >= want) != (sign == "!=")
