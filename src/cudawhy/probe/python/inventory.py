"""Lists every distribution, and marks those that make up the stack."""

from typing import Dict, List, Set

from ..binary.binaries import Json
from .stack import Stack, required_name


def roles(stack: Stack, gpu_packages: Set[str]) -> Dict[str, str]:
    """The model's Role of each member of the stack."""
    needs = {d.name: set(map(required_name, d.requirements)) for d in stack.distributions}
    base = {name for name in needs if name == "numpy" or "family" in stack.record(name)}
    # A framework that is gone still marks those that require it.
    wanted = base | {
        "numpy",
        "jax",
        *(n for n, r in stack.knowledge["records"].items() if "family" in r),
    }
    used = base | gpu_packages | {name for name in needs if needs[name] & wanted}
    found = {name: "needed" if stack.is_vendor(name) else "used" for name in used}
    waiting = list(found)
    while waiting:
        new = needs[waiting.pop()].intersection(needs).difference(found)
        found.update(dict.fromkeys(new, "needed"))
        waiting += new
    return found


def inventory(stack: Stack, role_of: Dict[str, str], reached: Dict[str, str]) -> List[Json]:
    """The model's Installed records."""
    return [
        {
            "name": distribution.name,
            "version": distribution.stated_version,
            "role": role_of.get(distribution.name, ""),
            "modules": distribution.import_names,
            "requires": distribution.requirements,
            "from_index": distribution.is_replaceable(),
            "imported_by": reached.get(distribution.name, ""),
        }
        for distribution in stack.distributions
    ]
