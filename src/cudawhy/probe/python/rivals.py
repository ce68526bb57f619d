"""Distributions that install the same package, as OpenCV's four do, and what is left of each."""

import re
from typing import Dict, List, Optional

from ..binary.binaries import Json
from ..files import join
from .distributions import Distribution, canonical
from .stack import Stack

# Careless wheels ship these beside their real package, and overwrite each other's.
_STRAYS = [
    "test",
    "tests",
    "doc",
    "docs",
    "example",
    "examples",
    "scripts",
    "tools",
    "benchmarks",
    "utils",
]
_MOST_COMPARED = 400


def main_package(distribution: Distribution) -> Optional[str]:
    """The package or module that it is installed for."""
    modules = [name for name in distribution.import_names if name not in _STRAYS and name[0] != "_"]
    named = [module for module in modules if canonical(module) == distribution.name]
    modules = named or [module for module in modules if module in distribution.modules] or modules
    return modules[0].replace(".", "/") if len(modules) == 1 else None


def lost_package(stack: Stack, distribution: Distribution) -> List[Json]:
    """The model's Damage, if a rival's removal has taken the package with it."""
    module = main_package(distribution)
    if not module or distribution.editable:
        return []
    is_package = module in distribution.modules or "/" in module
    relative = f"{module}/__init__.py" if is_package else f"{module}.py"
    path, files = join(distribution.location, relative), stack.files
    if files.exists(path) or path in files.unreadable or files.exists(f"{path}c"):
        return []
    sizes = _recorded_sizes(stack, distribution, module)
    if relative not in sizes:
        return []
    # A namespace that several distributions share works without its __init__.py.
    gone = [other for other in sizes if not files.exists(join(distribution.location, other))]
    is_namespace = is_package and gone == [relative] and int(sizes[relative]) < 256
    return [] if is_namespace else [{"path": relative, "problem": "it is missing"}]


def overlaps(stack: Stack, members: List[Distribution]) -> Dict[str, List[Json]]:
    """The model's Overlaps of those whose files another release of the same package has mixed."""
    first: Dict[str, Distribution] = {}
    found: Dict[str, List[Json]] = {}
    for one in members:
        module = main_package(one)
        other = first.setdefault(join(one.location, module), one) if module else one
        overlap = module and other.version != one.version and _compare(stack, one, other, module)
        if overlap:
            found.setdefault(one.name, []).append(dict(overlap, other=other.name))
            found.setdefault(other.name, []).append(dict(overlap, other=one.name))
    return found


def _compare(stack: Stack, one: Distribution, other: Distribution, module: str) -> Optional[Json]:
    ones, others = (_recorded_sizes(stack, d, module) for d in (one, other))
    differing = [path for path in ones if others.get(path, ones[path]) != ones[path]]
    if differing in ([], [f"{module}/__init__.py"]) and len(set(ones) & set(others)) < 2:
        return None  # they only share a namespace
    kept = {}
    for path in differing:
        size = str(getattr(stack.files.stat(join(one.location, path)), "st_size", ""))
        kept.update({d.name: path for d, s in ((one, ones), (other, others)) if s[path] == size})
    if not kept:
        return None
    return {"path": min(kept.values()), "winner": min(kept) if len(kept) == 1 else None}


def _recorded_sizes(stack: Stack, distribution: Distribution, module: str) -> Dict[str, str]:
    text = stack.files.text(join(distribution.info, "RECORD")) or ""
    starts = (f"{module}/", f"{module}.py,")
    rows = (line.rsplit(",", 2) for line in text.splitlines() if line.startswith(starts))
    code = [
        row
        for row in rows
        if row[0].endswith((".py", ".so", ".pyd")) and re.fullmatch("[0-9]{1,12}", row[-1])
    ]
    code.sort(key=lambda row: row[0].count("/"))
    return {row[0]: row[-1] for row in code[:_MOST_COMPARED]}
