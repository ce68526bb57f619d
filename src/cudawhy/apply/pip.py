"""Changes an environment with pip, from release 18 on."""

from __future__ import annotations

import glob
import json
import os
import re
import tempfile
import zipfile
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from cudawhy.apply.installed import distributions, read_text
from cudawhy.apply.installer import Arrival, Job
from cudawhy.apply.old_pip import walk
from cudawhy.apply.process import UNCHANGED, Failure, Variables
from cudawhy.apply.target import Target
from cudawhy.apply.wheel import Wheel, read_wheel
from cudawhy.model.package import canonical_name
from cudawhy.model.plan import Pick
from cudawhy.model.versions import release

_FIRST_WITH_DRY_RUN = (22, 2)
_NO_VERSION_CHECK = {"PIP_DISABLE_PIP_VERSION_CHECK": "1"}


class PipProgram(NamedTuple):
    command: tuple[str, ...]
    source: str  # its __init__.py

    def is_at_least(self, *wanted: int) -> bool:
        found = re.search(r"__version__ = ['\"](\S+)", read_text(self.source))
        return not found or release(found[1]) >= wanted


def find_pip(job: Job) -> PipProgram | None:
    """The environment's pip, or one that its Python can run without installing it."""
    target = job.target
    if target.pip:
        return PipProgram((target.python, "-m", "pip"), target.pip)
    bundled = os.path.join(target.scheme["stdlib"], "ensurepip", "_bundled")
    for folder in (bundled, "/usr/share/python-wheels"):  # Debian and Fedora move it
        for wheel in sorted(glob.glob(os.path.join(glob.escape(folder), "pip-*.whl")))[-1:]:
            # Unpacked, it is compiled once and not at every start.
            with zipfile.ZipFile(wheel) as archive:
                archive.extractall(job.folder("pip"))
            return _borrowed(target, os.path.join(job.folder("pip"), "pip"))
    ours = find_spec("pip")
    return _borrowed(target, os.path.dirname(ours.origin)) if ours and ours.origin else None


def _borrowed(target: Target, package: str) -> PipProgram:
    runner = os.path.join(package, "__pip-runner__.py")
    # An older pip finds itself when its folder is run.
    command = (target.python, runner if os.path.isfile(runner) else package)
    return PipProgram(command, os.path.join(package, "__init__.py"))


def index_options(pick: Pick) -> tuple[str, ...]:
    """A local version names one build on any index, so the user's own indexes can stay in."""
    if not pick.index_url:
        return ()
    return ("--extra-index-url" if "+" in pick.requirement else "--index-url", pick.index_url)


def extras_of(pick: Pick) -> str:
    """With their brackets."""
    return "".join(re.findall(r"\[.*?\]", pick.requirement))


def only_from(*folders: str) -> Variables:
    """Variables that leave pip no index, and no setting that would install somewhere else."""
    return {
        **{name: None for name in os.environ if name.startswith("PIP_")},
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": " ".join(Path(os.path.abspath(path)).as_uri() for path in folders),
        "PIP_ROOT_USER_ACTION": "ignore",
    }


class Pip:
    def __init__(self, job: Job, program: PipProgram, variables: Variables | None = None):
        self.job = job
        self._program = program
        self._variables = variables or {}
        self._wheels: dict[str, Wheel] = {}

    def run(self, doing: str, *arguments: str, variables: Variables = UNCHANGED) -> None:
        merged = {**self._variables, **variables, **_NO_VERSION_CHECK}
        self.job.runner.run(doing, (*self._program.command, *arguments), merged)

    def resolve(self, picks: Sequence[Pick], others: Sequence[str] = ()) -> list[Arrival]:
        # Each pick comes from its own index and its dependencies from the user's. Given as files,
        # the picks are also resolved afresh where pip would call the installed copy good enough.
        present = {found.name for found in distributions(self.job.target.sites)}
        staying = [pick for pick in picks if pick.name in present and not pick.reinstall]
        coming = [pick for pick in picks if pick not in staying]
        wheels = [self.download(pick.requirement, *index_options(pick)) for pick in coming]
        self._wheels = {wheel.name: wheel for wheel in wheels}
        files = (wheel.path + extras_of(pick) for wheel, pick in zip(wheels, coming))
        found = self.dry_run([*files, *(pick.requirement for pick in staying), *others])
        picked = [Arrival(wheel.name, wheel.version, wheel.requires) for wheel in wheels]
        names = {wheel.name for wheel in wheels}
        return picked + [arrival for arrival in found if arrival.name not in names]

    def dry_run(self, requirements: Sequence[str]) -> list[Arrival]:
        """What `pip install` of these would bring."""
        if not self._program.is_at_least(*_FIRST_WITH_DRY_RUN):
            target = self.job.target
            wheels = walk(requirements, distributions(target.sites), target.markers, self.download)
            self._wheels.update((wheel.name, wheel) for wheel in wheels)
            return [Arrival(wheel.name, wheel.version, wheel.requires) for wheel in wheels]
        report = os.path.join(self.job.folder("report"), "report.json")
        self.run("pip's dry run", "install", "--dry-run", "--report", report, *requirements)
        with open(report, encoding="utf-8") as file:
            items = json.load(file)["install"]
        return [
            Arrival(
                canonical_name(item["metadata"]["name"]),
                item["metadata"]["version"],
                tuple(item["metadata"].get("requires_dist", ())),
                item["download_info"]["url"] if item.get("is_direct") else None,
            )
            for item in items
        ]

    def download(self, requirement: str, *options: str) -> Wheel:
        if requirement.endswith(".whl") and os.path.isfile(requirement):
            return read_wheel(requirement)
        return self._download(f"Downloading {requirement}", *options, requirement)[0]

    def _download(self, doing: str, *arguments: str) -> list[Wheel]:
        folder = tempfile.mkdtemp(dir=self.job.folder("wheels"))
        self.run(doing, "download", "--no-deps", "--dest", folder, *arguments)
        wheels = self.wheels_in(folder)
        if not wheels:
            raise Failure(f"{doing} failed: pip saved no file")
        return wheels

    def wheels_in(self, folder: str) -> list[Wheel]:
        """Builds source distributions now, since a build can fail and may need the network."""
        for name in os.listdir(folder):
            if not name.endswith(".whl"):
                source = os.path.join(folder, name)
                self.run(f"Building {name}", "wheel", "--no-deps", "--wheel-dir", folder, source)
                os.unlink(source)
        return [read_wheel(os.path.join(folder, name)) for name in sorted(os.listdir(folder))]

    def fetch(self, arrivals: Sequence[Arrival]) -> set[str]:
        missing = [arrival.pin for arrival in arrivals if arrival.name not in self._wheels]
        if missing:
            wheels = self._download("Downloading the dependencies", *missing)
            self._wheels.update((wheel.name, wheel) for wheel in wheels)
        wheels = [self._wheels[arrival.name] for arrival in arrivals]
        return {path for wheel in wheels for path in wheel.destinations(self.job.target)}

    def unpack(self, requirements: Sequence[str], folder: str) -> None:
        """Into a folder outside the environment, without their dependencies."""
        for wheel in map(self.download, requirements):
            with zipfile.ZipFile(wheel.path) as archive:
                archive.extractall(folder)
            os.unlink(wheel.path)

    def uninstall(self, names: Sequence[str]) -> None:
        self.run("Uninstalling", "uninstall", "--yes", *names, variables=only_from())

    def install(self, arrivals: Sequence[Arrival]) -> None:
        # By name: a path would be recorded as the package's origin, and shown by `pip freeze`.
        wheels = [self._wheels[arrival.name] for arrival in arrivals]
        pins = [Arrival(wheel.name, wheel.version).pin for wheel in wheels]
        source = only_from(*{os.path.dirname(wheel.path) for wheel in wheels})
        options = ("--no-deps", "--force-reinstall", "--no-warn-script-location")
        self.run("Installing", "install", *options, *pins, variables=source)
