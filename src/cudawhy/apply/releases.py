"""Versions and upload dates, as the user's installer sees them on the user's indexes."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta

from cudawhy.apply.installer import Job
from cudawhy.apply.pip import PipProgram
from cudawhy.apply.process import Failure
from cudawhy.apply.uv import Uv
from cudawhy.formats.requirement import satisfies

_AT_ONCE = 4
_LONG_AGO = date(2016, 1, 1)
_CLOSE_ENOUGH = timedelta(days=35)


def moment(day: date) -> str:
    """Its end, as both installers take it."""
    return f"{day}T23:59:59Z"


class _Releases:
    """Nothing here raises: an index that does not say is one that does not know."""

    def __init__(self) -> None:
        self._dates: dict[tuple[str, str], date | None] = {}

    def dates(self, releases: Sequence[tuple[str, str]]) -> list[date | None]:
        new = list(set(releases).difference(self._dates))
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            found = pool.map(lambda one: self._date(one[0], one[1].partition("+")[0]), new)
            self._dates.update(zip(new, found))
        return [self._dates[one] for one in releases]

    def _date(self, name: str, version: str) -> date | None:
        raise NotImplementedError


class UvReleases(_Releases):
    """uv lists no versions, but a lock of one package has the newest in a range, and its date."""

    has_cheap_dates = True

    def __init__(self, job: Job, uv: Uv):
        super().__init__()
        self._job, self._uv = job, uv

    def newest(self, name: str, specifier: str) -> str | None:
        locked = self._compile(f"{name}{specifier}", "--only-binary", ":all:")
        found = re.search(r"^[\w.-]+==(\S+)", locked, re.MULTILINE)
        return found and found[1]

    def _date(self, name: str, version: str) -> date | None:
        locked = self._compile(f"{name}=={version}", "--format", "pylock.toml")
        days = re.findall(r"upload-time = (\d{4}-\d\d-\d\d)", locked)
        return date.fromisoformat(min(days)) if days else None

    def _compile(self, requirement: str, *options: str) -> str:
        """Without dependencies, uv reads no metadata, so it downloads and builds nothing."""
        path = os.path.join(tempfile.mkdtemp(dir=self._job.folder("asked")), "requirements.in")
        with open(path, "w", encoding="utf-8") as file:
            file.write(requirement)
        command = ("pip", "compile", "--no-deps", "--python", self._job.target.python, path)
        try:
            free = {"UV_CONSTRAINT": None}  # the installed version may be outside them
            return self._uv.run("Asking the index", *command, *options, variables=free).shown
        except Failure:
            return ""


class PipReleases(_Releases):
    """pip shows no dates, but from release 26 it lists the versions before one."""

    has_cheap_dates = False

    def __init__(self, job: Job, program: PipProgram):
        super().__init__()
        self._job, self._program = job, program
        self._versions: dict[str, list[str]] = {}

    def newest(self, name: str, specifier: str) -> str | None:
        if name not in self._versions:
            self._versions[name] = self._listed(name)
        return next((one for one in self._versions[name] if satisfies(one, specifier)), None)

    def _date(self, name: str, version: str) -> date | None:
        """By halving, to within a month, and never too early."""
        if not self._program.is_at_least(26):
            return None

        def was_out(day: date) -> bool:
            options = ("--uploaded-prior-to", moment(day), "--only-binary", ":none:")
            return any(satisfies(one, f"=={version}") for one in self._listed(name, *options))

        early, late = _LONG_AGO, date.today()
        if not was_out(late):  # also where the index has no dates, which pip calls an error
            return None
        while late - early > _CLOSE_ENOUGH:
            middle = early + (late - early) // 2
            early, late = (early, middle) if was_out(middle) else (middle, late)
        return late if early != _LONG_AGO else None  # a local file passes for any date

    def _listed(self, name: str, *options: str) -> list[str]:
        """The newest first."""
        argv = (*self._program.command, "index", "versions", name, *options)
        quiet = {"PIP_DISABLE_PIP_VERSION_CHECK": "1"}
        try:
            shown = self._job.runner.run("Asking the index", argv, quiet).shown
        except Failure:
            return []
        found = re.search(r"^Available versions: (.*)", shown, re.MULTILINE)
        return found[1].split(", ") if found else []
