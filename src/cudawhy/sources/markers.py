"""Installed packages' requirements, as the installer read them on that machine."""

from __future__ import annotations

from cudawhy.formats.markers import Runtime, declared_on
from cudawhy.model.snapshot import Snapshot
from cudawhy.model.versions import release


def with_settled_markers(snapshot: Snapshot) -> Snapshot:
    python = snapshot.interpreter
    if not python or len(release(python.version)) < 2:
        return snapshot
    runtime = Runtime(snapshot.machine.platform, python.version)
    packages = (
        package._replace(requires=tuple(declared_on(package.requires, runtime)))
        for package in snapshot.packages
    )
    installed = (
        one._replace(requires=tuple(declared_on(one.requires, runtime)))
        for one in snapshot.installed
    )
    return snapshot._replace(packages=tuple(packages), installed=tuple(installed))
