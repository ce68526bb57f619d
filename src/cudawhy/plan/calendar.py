"""When the installed releases came out. Releases of one time were tested with each other."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from datetime import date
from typing import Protocol

from cudawhy.model.snapshot import Snapshot
from cudawhy.model.versions import release


class Releases(Protocol):
    """The user's index."""

    most_dates: int  # that are worth asking for at once

    def dates(self, releases: Sequence[tuple[str, str]]) -> list[date | None]: ...

    def newest(self, name: str, specifier: str) -> str | None: ...


class Calendar:
    def __init__(self, snapshot: Snapshot, releases: Releases):
        self._snapshot, self._releases = snapshot, releases

    def of(self, *names: str) -> dict[str, date]:
        """Those whose date is known."""
        found = [one for one in map(self._snapshot.distribution, names) if one and one.version]
        dates = self._releases.dates([(one.name, one.version) for one in found])
        return {one.name: day for one, day in zip(found, dates) if day}

    def of_some(self, names: Iterable[str]) -> dict[str, date]:
        return self.of(*list(names)[: self._releases.most_dates])

    def era(self, without: str = "") -> date | None:
        """The time that most of the stack is from."""
        members = self.of_some(one.name for one in self._snapshot.installed if one.role == "used")
        days = sorted(day for name, day in members.items() if name != without)
        return days[len(days) // 2] if days else None

    def earlier(self, name: str, version: str, series: int) -> str | None:
        """The last release of the series, such as 4.51, that is so many before its own."""
        found = None
        for _ in range(series):
            start = ".".join(map(str, release(found or version)[:2]))
            before = self._releases.newest(name, f"<{start}") if start else None
            if not before:
                break
            found = before
        return found
