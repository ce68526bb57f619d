"""Changes an environment with `uv pip`."""

from __future__ import annotations

import json
import os
import re
import shutil
import sysconfig
from collections.abc import Sequence

from cudawhy.apply.installed import distributions, files_of
from cudawhy.apply.installer import Arrival, Job
from cudawhy.apply.process import Failure, Output, Variables
from cudawhy.model.package import canonical_name
from cudawhy.model.plan import Pick

# " + torch==2.5.1", " + tool @ file:///..." and " + tool==1.0 (from file:///...)"
_ARRIVAL = re.compile(r"^ [+~] ([\w.-]+)(?:==(\S+))?(?: @ (\S+)| \(from (\S+)\))?", re.MULTILINE)


def find_uv() -> str | None:
    beside_us = sysconfig.get_path("scripts")
    # `uvx` and `uv run` name their own program in UV.
    return shutil.which("uv") or shutil.which(os.environ.get("UV", "uv"), path=beside_us)


def arrivals_in(dry_run: Output) -> list[Arrival]:
    found = _ARRIVAL.findall(dry_run.shown)
    if not found and not re.search(r"^Would ", dry_run.shown, re.MULTILINE):
        raise Failure("cannot read the answer of uv's dry run; try `uv self update`")
    return [
        Arrival(canonical_name(name), version, url=url or origin or None)
        for name, version, url, origin in found
    ]


class Uv:
    def __init__(self, job: Job, program: str, variables: Variables | None = None):
        self._job = job
        self._program = program
        self._indexes: dict[str, str] = {}
        self._variables = {"UV_NO_PROGRESS": "1", **(variables or {})}
        if os.environ.get("UV_NO_CACHE"):  # what `fetch` downloads has to last until `install`
            self._variables.update(UV_NO_CACHE=None, UV_CACHE_DIR=job.folder("cache"))

    def run(self, doing: str, *arguments: str, variables: Variables | None = None) -> Output:
        merged = {**self._variables, **(variables or {})}
        return self._job.runner.run(doing, (self._program, *arguments), merged)

    def _pip(self, doing: str, verb: str, *arguments: str) -> Output:
        return self.run(doing, "pip", verb, "--python", self._job.target.python, *arguments)

    def dry_run(self, arguments: Sequence[str]) -> list[Arrival]:
        """What `uv pip install` of these would bring."""
        return arrivals_in(self._pip("uv's dry run", "install", "--dry-run", *arguments))

    def resolve(self, picks: Sequence[Pick]) -> list[Arrival]:
        self._variables["UV_TORCH_BACKEND"] = None  # it would overrule the plan's choice of index
        self._indexes = {pick.name: pick.index_url for pick in picks if pick.index_url}
        requirements = [pick.requirement for pick in picks]
        again = _reinstall([pick.name for pick in picks if pick.reinstall])
        try:
            return self.dry_run([*again, *self._wanted(requirements)])
        except Failure as failure:
            # A local version names one build on any index, and the user's mirror may have it.
            if not self._indexes or any(p.index_url and "+" not in p.requirement for p in picks):
                raise
            self._indexes = {}
            try:
                return self.dry_run([*again, *requirements])
            except Failure:
                raise failure from None

    def _wanted(self, requirements: Sequence[str]) -> Sequence[str]:
        """Arguments that take each pick from its own index, and all else from the user's.

        `--index` cannot say that: it would put the vendor's index first for every package.
        """
        if not self._indexes:
            return requirements
        names = {url: f"cudawhy-{number}" for number, url in enumerate(self._indexes.values())}
        lines = ["[project]", 'name = "cudawhy-plan"', 'version = "0"']
        lines += [f"dependencies = {json.dumps(list(requirements))}", "[tool.uv.sources]"]
        lines += [f'"{name}" = {{ index = "{names[url]}" }}' for name, url in self._indexes.items()]
        lines += [explicit_index(name, url) for url, name in names.items()]
        path = os.path.join(self._job.folder("plan"), "pyproject.toml")
        with open(path, "w", encoding="utf-8") as file:
            file.write("\n".join([*lines, "[tool.uv.workspace]", ""]))
        return ("-r", path)

    def fetch(self, arrivals: Sequence[Arrival]) -> set[str]:
        # uv has no download command. An install elsewhere fills its cache, and lists the files.
        stage = self._job.folder("stage")
        pins = self._wanted([arrival.pin for arrival in arrivals])
        self._pip("Downloading", "install", "--no-deps", "--prefix", stage, *pins)
        return self.destinations(stage)

    def unpack(self, requirements: Sequence[str], folder: str) -> None:
        """Into a folder outside the environment, without their dependencies."""
        self._pip("Downloading", "install", "--no-deps", "--target", folder, *requirements)

    def destinations(self, stage: str) -> set[str]:
        """Where the files of a trial install will go in the environment. Deletes the trial."""
        site = self._job.target.scheme["purelib"]
        paths = {
            os.path.normpath(os.path.join(site, os.path.relpath(path, staged.site)))
            for staged in distributions(_site_folders(stage))
            for path in files_of(staged, stage)
        }
        shutil.rmtree(stage)
        return paths

    def uninstall(self, names: Sequence[str]) -> None:
        self._pip("Uninstalling", "uninstall", *names)

    def install(self, arrivals: Sequence[Arrival]) -> None:
        again = _reinstall([arrival.name for arrival in arrivals])
        pins = self._wanted([arrival.pin for arrival in arrivals])
        self.from_cache(
            "pip", "install", "--python", self._job.target.python, "--no-deps", *again, *pins
        )

    def from_cache(self, *arguments: str, variables: Variables | None = None) -> None:
        try:
            self.run("Installing", *arguments, "--offline", variables=variables)
        except Failure as failure:
            if "network" not in str(failure).lower():
                raise
            # The index or uv.toml forbids caching, so uv has to download once more.
            self.run("Installing", *arguments, variables=variables)


def explicit_index(name: str, url: str) -> str:
    """An index that serves only the packages that name it."""
    return f'[[tool.uv.index]]\nname = "{name}"\nurl = {json.dumps(url)}\nexplicit = true'


def _reinstall(names: Sequence[str]) -> list[str]:
    return [f"--reinstall-package={name}" for name in names]


def _site_folders(root: str) -> list[str]:
    found = []
    for folder, children, _ in os.walk(root):
        if os.path.basename(folder) in ("site-packages", "dist-packages"):
            found.append(folder)
            children.clear()
    return found
