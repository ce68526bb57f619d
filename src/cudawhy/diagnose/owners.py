"""Which distribution a module or a file belongs to."""

from __future__ import annotations

import re

from cudawhy.model.package import canonical_name
from cudawhy.model.snapshot import Snapshot


def owners_of(module: str, snapshot: Snapshot) -> list[str]:
    """Those with the longest part of a dotted name. OpenCV's builds all have cv2."""
    name = module
    while name:
        if owners := [one.name for one in snapshot.installed if name in one.modules]:
            return owners
        name = name.rpartition(".")[0]
    # All of a namespace may be gone, as "google" goes with protobuf.
    inside = [d.name for d in snapshot.installed for m in d.modules if m.startswith(f"{module}.")]
    namesake = snapshot.distribution(canonical_name(module.partition(".")[0]))
    return list(dict.fromkeys(inside)) or ([namesake.name] if namesake else [])


def module_at(path: str) -> str:
    """The dotted name of a file among installed packages; empty for any other file."""
    found = re.fullmatch(r".*(?:site|dist)-packages/+(?:[^/]+\.egg/+)?([\w/]+).*", path)
    return found[1].replace("/", ".") if found else ""
