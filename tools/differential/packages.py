"""What is installed, read from the metadata without cudawhy's help."""

from __future__ import annotations

import csv
from collections import Counter
from dataclasses import dataclass
from importlib.metadata import PathDistribution
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from tools.differential.stacks import FRAMEWORKS, PYTHON

_MARKERS = {"python_version": PYTHON, "python_full_version": f"{PYTHON}.0", "extra": ""}
_STRAYS = ("benchmarks", "docs", "examples", "scripts", "test", "tests")


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    requires: frozenset[str]  # without extras
    files: frozenset[str]

    @property
    def is_member(self) -> bool:
        base = {"numpy", *FRAMEWORKS}
        return self.name in base or not base.isdisjoint(self.requires)

    @property
    def module(self) -> str | None:
        """What a user imports: the module named after it, else the one with the most files."""
        sources = [file[:-3].split("/") for file in self.files if file.endswith(".py")]
        packages = {tuple(parts[:-1]) for parts in sources if parts[-1] == "__init__"}
        sizes: Counter[str] = Counter()
        for parts in sources:
            # The outermost package, which in a namespace is such as google.protobuf.
            depth = next((n for n in range(1, len(parts)) if tuple(parts[:n]) in packages), 1)
            if parts[0].isidentifier() and parts[0] not in _STRAYS:
                sizes[".".join(parts[:depth])] += 1
        return max(
            sorted(sizes),
            key=lambda module: (canonicalize_name(module) == self.name, sizes[module]),
            default=None,
        )


def name_in(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)


def read(site: Path) -> dict[str, Package]:
    packages = map(_package, sorted(site.glob("*.dist-info/METADATA")))
    return {package.name: package for package in packages}


def _package(metadata: Path) -> Package:
    distribution = PathDistribution(metadata.parent)
    fields = distribution.metadata
    rows = csv.reader((distribution.read_text("RECORD") or "").splitlines())
    return Package(
        canonicalize_name(fields["Name"]),
        fields["Version"],
        frozenset(map(name_in, filter(_applies, fields.get_all("Requires-Dist") or ()))),
        frozenset(row[0] for row in rows if row),
    )


def _applies(requirement: str) -> bool:
    try:
        marker = Requirement(requirement).marker
    except InvalidRequirement:  # old releases have such as ">=1.9.*"
        return False
    return marker is None or marker.evaluate(_MARKERS)
