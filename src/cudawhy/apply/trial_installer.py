"""The user's pip or uv, as the search uses it: it resolves and unpacks, and installs nothing."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Sequence
from datetime import date

from cudawhy.apply.constraints import without_ours
from cudawhy.apply.installed import Distribution, distributions
from cudawhy.apply.installer import Arrival, Job
from cudawhy.apply.overlay import Overlay
from cudawhy.apply.pip import Pip, find_pip
from cudawhy.apply.process import Failure, Runner, Variables
from cudawhy.apply.releases import PipReleases, UvReleases, moment
from cudawhy.apply.target import Target
from cudawhy.apply.tools import pip_or_uv

_SETTINGS: Variables = {
    "PIP_ONLY_BINARY": ":all:",  # a source build can take an hour
    "PIP_USER": "0",
    "UV_TORCH_BACKEND": None,  # as in a real fix
    "UV_COMPILE_BYTECODE": None,
}
_WHEELS_ONLY = ("--only-binary", ":all:")


class TrialInstaller:
    def __init__(self, target: Target, overlay: Overlay, prefer_uv: bool, project: str | None):
        # The overlay's Python answers for the real one, in which pip would leave bytecode.
        runner = Runner(variables={**_SETTINGS, **({"UV_WORKING_DIR": project} if project else {})})
        self._job = Job(target._replace(python=overlay.python), runner, overlay.work)
        self._tool = pip_or_uv(self._job, prefer_uv=prefer_uv, lift_constraints=True)
        self._staged: dict[str, Distribution] = {}
        self.releases: PipReleases | UvReleases
        if isinstance(self._tool, Pip):
            program = find_pip(self._job)
            assert program
            self.releases = PipReleases(self._job, program)
            self._takes_options = program.is_at_least(22, 2)
        else:
            self.releases, self._takes_options = UvReleases(self._job, self._tool), True

    def resolve(
        self,
        requirements: Sequence[str],
        held: Sequence[str],
        as_of: date | None,
        pages: Sequence[str],
    ) -> list[Arrival]:
        """What installing them in the real environment would bring. Raises Failure.

        `held` are constraints, and `pages` are those of builds on a vendor's index. The overlay
        must show the real environment.
        """
        if not self._takes_options:
            return self._tool.dry_run(requirements)
        path = os.path.join(self._job.work, "held.txt")
        with open(path, "w", encoding="utf-8") as file:
            file.write("\n".join(["# for one dry run", *held, ""]))
        options = ["--constraint", path, *_links(pages)]
        if isinstance(self._tool, Pip):
            options += ["--uploaded-prior-to", moment(as_of)] if as_of else []
        else:
            own = {**os.environ, **without_ours(self._job.target, None)}.get("UV_CONSTRAINT") or ""
            options += [f"--constraint={one}" for one in own.split()]  # an option would hide them
            options += [*_WHEELS_ONLY, *(["--exclude-newer", moment(as_of)] if as_of else [])]
        return self._tool.dry_run([*options, *requirements])

    def stage(self, arrivals: Sequence[Arrival], pages: Sequence[str]) -> list[Distribution]:
        """Each unpacked in a folder outside any environment, once. Raises Failure."""
        missing = [arrival for arrival in arrivals if arrival.pin not in self._staged]
        if missing:
            folder = tempfile.mkdtemp(dir=self._job.folder("staged"))
            pins = (arrival.pin for arrival in missing)
            install = ("install", "--no-deps", "--target", folder, *_links(pages), *pins)
            if isinstance(self._tool, Pip):
                self._tool.run("Downloading", *install, "--no-compile")
            else:
                python = ("--python", self._job.target.python)
                self._tool.run("Downloading", "pip", *install, *python, *_WHEELS_ONLY)
            unpacked = {found.name: found for found in distributions([folder])}
            for arrival in missing:
                if arrival.name not in unpacked:
                    raise Failure(f"Downloading failed: the installer left out {arrival.name}")
                self._staged[arrival.pin] = unpacked[arrival.name]
        return [self._staged[arrival.pin] for arrival in arrivals]


def _links(pages: Sequence[str]) -> list[str]:
    return [word for page in pages for word in ("--find-links", page)]
