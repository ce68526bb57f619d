"""The step for a package that has none: if it loads its public names lazily, ask for them."""

import sys
from typing import List

NAME = "public names"
_MOST = 30  # a longer list is a catalogue of optional parts


def _waiting(module: str) -> List[str]:
    space = getattr(sys.modules.get(module), "__dict__", {})
    names = space.get("__all__")
    names = names if isinstance(names, (list, tuple)) else ()
    return [name for name in names if isinstance(name, str) and name not in space]


def are_lazy(module: str) -> bool:
    return 0 < len(_waiting(module)) <= _MOST


def load(module: str) -> None:
    for name in _waiting(module):
        getattr(sys.modules[module], name, None)
