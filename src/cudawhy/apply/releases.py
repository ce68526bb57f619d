"""Versions and upload dates, as the user's installer sees them on the user's indexes."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import date

from cudawhy.apply.installer import Job
from cudawhy.apply.pip import PipProgram
from cudawhy.apply.process import Failure
from cudawhy.apply.uv import Uv
from cudawhy.formats.requirement import satisfies

_AT_ONCE = 4
_BEFORE_ANY = date(2000, 1, 1)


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

    most_dates = 24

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
    """From release 26, pip can leave out what is newer than a day, and logs each file's date."""

    most_dates = 6  # each is a start of pip

    def __init__(self, job: Job, program: PipProgram):
        super().__init__()
        self._job, self._program = job, program
        self._printed: dict[tuple[str, ...], str] = {}

    def newest(self, name: str, specifier: str) -> str | None:
        found = re.search(r"^Available versions: (.*)", self._ask(name), re.MULTILINE)
        versions = found[1].split(", ") if found else []  # the newest first
        return next((one for one in versions if satisfies(one, specifier)), None)

    def _date(self, name: str, version: str) -> date | None:
        if not self._program.is_at_least(26):
            return None
        log = self._ask(name, "-vv", "--uploaded-prior-to", moment(_BEFORE_ANY))
        file = rf"\S+-{re.escape(version)}(?:[-+%]|\.tar|\.zip)"
        days = re.findall(rf"Upload time (\d{{4}}-\d\d-\d\d) .*?: {file}", log)
        return date.fromisoformat(min(days)) if days else None

    def _ask(self, *arguments: str) -> str:
        if arguments not in self._printed:
            argv = (*self._program.command, "index", "versions", *arguments)
            quiet = {"PIP_DISABLE_PIP_VERSION_CHECK": "1"}
            try:
                self._printed[arguments] = self._job.runner.run("Asking", argv, quiet).shown
            except Failure as failure:  # as it does when it has left out every file
                self._printed[arguments] = failure.output
        return self._printed[arguments]
