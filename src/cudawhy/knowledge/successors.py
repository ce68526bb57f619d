"""Releases and packages that do without a library that their forerunner must be given."""

from __future__ import annotations

from typing import NamedTuple

from cudawhy.knowledge.tables import table


class Successor(NamedTuple):
    package: str
    versions: str  # of the package, as a specifier
    library: str  # a key of libraries.json
    requirement: str  # what to install
    pythons: str
    why: str
    source: str
    cuda_major: int  # which the driver must run


def successors(package: str) -> list[Successor]:
    return [Successor(**row) for row in table("successors")["rows"] if row["package"] == package]


def is_last_release(package: str, version: str | None) -> bool:
    """Its makers have stopped, so there is no later one to look for."""
    row = table("successors")["last_releases"].get(package)
    return bool(row and row["version"] == version)
