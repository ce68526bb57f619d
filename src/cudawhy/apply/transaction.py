"""Carries out a plan so that the environment is always as it was, or can be put back.

The order is: dry run, download, back up, write the journal, and only then uninstall and install.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import NamedTuple

from cudawhy.apply.backup import Backup, remove
from cudawhy.apply.conda import (
    Conda,
    Moves,
    conda_arguments,
    conda_owners,
    conda_packages,
    find_conda,
    refuse_cpu_builds,
)
from cudawhy.apply.constraints import constraints_file
from cudawhy.apply.in_use import refuse_if_in_use
from cudawhy.apply.installed import Distribution, distributions, files_of, is_folder
from cudawhy.apply.installer import Arrival, Installer, Job, wheel_picks
from cudawhy.apply.journal import Change, Entry, entries, home_of, unfinished
from cudawhy.apply.lock import locked
from cudawhy.apply.preloads import Preloader
from cudawhy.apply.process import UNCHANGED, Failure, Runner, Say, Variables, reason, silent
from cudawhy.apply.restore import Undone, restore
from cudawhy.apply.stages import Stages
from cudawhy.apply.target import Target
from cudawhy.apply.tools import pip_or_uv
from cudawhy.apply.uv import find_uv
from cudawhy.model.errors import InputError
from cudawhy.model.plan import Plan
from cudawhy.model.snapshot import Snapshot


class Order(NamedTuple):
    plan: Plan
    project: str | None = None  # the folder of the uv project
    # Called once the packages are in. Gives the text of the constraints file to leave.
    constraints: Callable[[], str] | None = None
    variables: Variables = UNCHANGED  # for the installers
    # Sees the dry run's result before anything is changed, and may raise Failure.
    review: Callable[[Sequence[Arrival]], None] = lambda arrivals: None
    observe: Callable[[], Snapshot] | None = None  # reads the environment anew, for `preloads`


def carry_out(order: Order, target: Target, say: Say = silent) -> tuple[Change, ...]:
    """Raises Failure with the environment as it was, and InputError when it refuses to start."""
    if target.is_externally_managed:
        raise InputError(f"the system manages {target.python}, so cudawhy will not change it")
    with locked(target.prefix) as lock:
        if unfinished(target.prefix):
            raise InputError("an earlier fix did not finish; run `cudawhy fix --undo` first")
        entry = _new_entry(target.prefix)
        stages = Stages(say)
        job = Job(target, Runner(stages.hear, lock, order.variables), entry.path("work"))
        try:
            changes = _Transaction(order, job, Backup(entry), stages).run()
        except BaseException as error:
            _roll_back(entry, error, say)
            if isinstance(error, OSError):
                raise Failure(reason(error)) from None
            raise
        shutil.rmtree(job.work, ignore_errors=True)
        return changes


def undo(prefix: str) -> Undone:
    """Takes back the latest fix, finished or not."""
    if entries(prefix):
        with locked(prefix):
            for entry in entries(prefix)[-1:]:
                if entry.has_lost_its_journal:
                    raise InputError(
                        f"{entry.path()} has lost its journal, so this fix cannot be undone; "
                        "delete that folder to forget it"
                    )
                if not entry.state:
                    entry.discard()
                    return Undone()
                try:
                    return restore(entry)
                except OSError as error:
                    again = "put that right, then run `cudawhy fix --undo` again"
                    raise InputError(f"undoing stopped: {reason(error)}; {again}") from None
    raise InputError(f"there is no fix to undo in {prefix}")


def _new_entry(prefix: str) -> Entry:
    for entry in entries(prefix):
        if not entry.state and not entry.has_lost_its_journal:  # a killed fix's downloads
            entry.discard()
    return Entry(prefix, 1 + max((entry.number for entry in entries(prefix)), default=0))


def _roll_back(entry: Entry, cause: BaseException, say: Say) -> None:
    for line in cause.output.splitlines() if isinstance(cause, Failure) else ():
        say(f"  {line}")
    if not entry.state:
        entry.discard()
        return
    try:
        restore(entry, at_once=True)
    except OSError as error:
        raise InputError(
            f"{reason(cause) or 'interrupted'}; restoring failed too ({reason(error)}): "
            "put that right, then run `cudawhy fix --undo`"
        ) from None
    say("Put the environment back as it was.")


class _Transaction:
    def __init__(self, order: Order, job: Job, backup: Backup, stages: Stages):
        self._order, self._job, self._backup = order, job, backup
        self._stage, self._say, self._prefix = stages.doing, stages.say, job.target.prefix
        self._preloader = Preloader(job, order.plan.preloads)
        self._present = distributions(job.target.sites)
        self._wheels = wheel_picks(order.plan, self._present)
        self._specs = conda_arguments(order.plan.builds)

    def run(self) -> tuple[Change, ...]:
        plan, installer = self._order.plan, self._installer()
        arrivals = self._resolve(installer)
        self._order.review(arrivals)
        names = {*plan.removals, *(arrival.name for arrival in arrivals)}
        leaving = [found for found in self._present if found.name in names]
        condas = conda_owners(leaving, self._prefix)  # pip must not take conda's files
        conda = self._conda() if condas or self._specs else None

        has_downloads = arrivals or self._specs or any(one.aside for one in plan.preloads)
        with self._stage("Downloading") if has_downloads else nullcontext():
            incoming = installer.fetch(arrivals) if arrivals else set()
            moves, linked = conda.fetch(self._specs) if conda and self._specs else (Moves(), set())
            hooks = self._preloader.fetch(prefer_uv=plan.owner in ("uv", "uv-project"))
        moves = moves._replace(leaving=[*moves.leaving, *condas.values()])
        outgoing = self._files(leaving, moves)
        changes = self._changes(leaving, arrivals, moves, set(condas))
        if not changes and (plan.builds or plan.removals or not hooks):
            raise Failure("the installer finds nothing to change")
        touched = incoming | linked | outgoing | hooks
        refuse_if_in_use(touched)

        with self._stage("Saving what will change"):
            self._backup.save_documents(self._documents(leaving, conda))
            self._backup.save_files(touched, changes, self._present)

        with self._stage("Installing") if changes else nullcontext():
            if conda and self._specs:
                _unlink(linked - outgoing)
                conda.install(self._specs)
            if conda and condas:
                conda.uninstall(set(condas.values()).intersection(conda_packages(self._prefix)))
            self._uninstall(installer, [found for found in leaving if found.name not in condas])
            if arrivals:
                # uv copies over a file that is there, which would write through its hard links.
                _unlink(incoming - outgoing)
                installer.install(arrivals)
        self._finish(names, arrivals)
        return changes

    def _resolve(self, installer: Installer) -> list[Arrival]:
        has_wheels = self._wheels or self._order.plan.owner == "uv-project"
        if not has_wheels and not self._specs:
            return []
        with self._stage("Doing the installer's dry run"):
            if self._specs:
                refuse_cpu_builds(self._conda().resolve(self._specs))
            return installer.resolve(self._wheels) if has_wheels else []

    def _installer(self) -> Installer:
        owner, project = self._order.plan.owner, self._order.project
        if owner != "uv-project":
            return pip_or_uv(self._job, prefer_uv=owner == "uv", lift_constraints=True)
        from cudawhy.apply.uv_project import UvProject

        uv = find_uv()
        if not uv or not project:
            raise Failure("this environment belongs to a uv project, and uv is not on PATH")
        installer = UvProject(self._job, uv, project, self._order.plan.removals)
        self._backup.save_documents(installer.documents)
        return installer

    def _conda(self) -> Conda:
        program = find_conda(self._job.target)
        if not program:
            raise Failure("conda owns these packages, and no conda, mamba or micromamba is on PATH")
        return Conda(self._job, program)

    def _files(self, leaving: Sequence[Distribution], moves: Moves) -> set[str]:
        scripts = self._job.target.scheme["scripts"]
        return set().union(
            *(files_of(distribution, scripts) for distribution in leaving),
            *(package.files(self._prefix) for package in moves.leaving),
        )

    def _changes(
        self,
        leaving: Sequence[Distribution],
        arrivals: Sequence[Arrival],
        moves: Moves,
        from_conda: set[str],
    ) -> tuple[Change, ...]:
        old = {
            found.name: found.version for found in reversed(leaving) if found.name not in from_conda
        }
        old.update((package.name, package.version) for package in moves.leaving)
        new = {package.name: package.version for package in moves.arriving}
        new.update((arrival.name, arrival.version) for arrival in arrivals)
        return tuple(Change(name, old.get(name), new.get(name)) for name in sorted({*old, *new}))

    def _documents(self, leaving: Sequence[Distribution], conda: Conda | None) -> list[str]:
        paths = {os.path.join(d.site, "easy-install.pth") for d in leaving if d.is_in_path_file}
        if conda:
            paths.add(conda.history)
        if self._order.constraints:
            # Undoing empties it and leaves it there, since pip fails on a missing one.
            with open(constraints_file(self._prefix), "a"):
                paths.add(constraints_file(self._prefix))
        with open(os.path.join(home_of(self._prefix), ".gitignore"), "w") as file:
            file.write("*\n")
        return sorted(paths)

    def _uninstall(self, installer: Installer, leaving: Sequence[Distribution]) -> None:
        """All before any install, or an old package would take a new one's files along."""
        names: list[str] = []
        for found in leaving:
            # Installers take one copy of a name, and none whose list of files is lost.
            is_whole = not found.path.endswith(".dist-info") or found.read("RECORD")
            if found.name in names or not is_whole:
                _unlink(files_of(found, self._job.target.scheme["scripts"]))
                remove(found.path)
            elif found.name != "pip":
                names.append(found.name)
        if names:
            installer.uninstall(names)

    def _finish(self, names: set[str], arrivals: Sequence[Arrival]) -> None:
        now = distributions(self._job.target.sites)
        arrived = [found for found in now if found.name in names]
        expected = {arrival.name for arrival in arrivals}
        for name in sorted(expected.difference(found.name for found in arrived)):
            raise Failure(f"the installer did not put {name} into {self._prefix}")
        self._backup.return_shared_files(found for found in now if found.name not in names)
        if self._order.plan.preloads and self._order.observe:
            self._preloader.write(self._order.observe(), self._say)
        if self._order.constraints:
            text = self._order.constraints()
            with open(constraints_file(self._prefix), "w", encoding="utf-8") as file:
                file.write(text.rstrip("\n") + "\n")
        self._backup.finish(arrived)


def _unlink(paths: set[str]) -> None:
    for path in paths:
        if not is_folder(path):
            remove(path)
