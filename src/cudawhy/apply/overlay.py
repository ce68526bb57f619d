"""A throw-away twin of an environment, in which packages can come and go.

It is a venv whose folders are its own and whose files are links to the real ones, so it takes no
room, and `$ORIGIN/..` stays inside it. No installer writes into it, and a file in it is only ever
unlinked or linked, never opened.
"""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress

from cudawhy.apply.installed import (
    Distribution,
    distributions,
    files_of,
    is_folder,
    names_in,
    read_text,
    recorded,
)
from cudawhy.apply.process import Failure, Runner, reason
from cudawhy.apply.target import Target, is_inside, read_target
from cudawhy.probe.trial import COPY_MARK
from cudawhy.store.folders import cache_folder
from cudawhy.store.scratch import scratch_folder

_NOT_LENT = (".cudawhy", ".lock")  # ours and uv's, which are written to


@contextmanager
def overlay_of(target: Target) -> Iterator[Overlay]:
    with scratch_folder(_near(target.prefix)) as work:
        try:
            overlay = Overlay(target, os.path.realpath(work))
        except OSError as error:
            raise Failure(f"Linking a copy of the environment failed: {reason(error)}") from None
        yield overlay


def _near(prefix: str) -> str | None:
    """A folder on the same file system, if there is one: a hard link is the truest twin."""
    for folder in (tempfile.gettempdir(), os.path.dirname(cache_folder())):
        with suppress(OSError):
            if os.stat(folder).st_dev == os.stat(prefix).st_dev and os.access(folder, os.W_OK):
                return folder
    return None


class Overlay:
    def __init__(self, target: Target, work: str):
        self.work, self.prefix = work, os.path.join(work, "env")
        self._target, self._present = target, distributions(target.sites)
        self.python = _make_venv(target, self.prefix)
        self.twin = read_target(self.python)
        self._site = self.twin.scheme["purelib"]
        self._changed: set[str] = set()  # relative to the site
        for site in target.sites:
            _mirror(site, self._site, (site,))
        self._lend(target.prefix, self.prefix)
        os.mkdir(os.path.join(self.prefix, COPY_MARK))

    def show(self, staged: Sequence[Distribution] = (), removals: Collection[str] = ()) -> None:
        """Makes it the real environment without `removals`, and with `staged` in place.

        Raises Failure.
        """
        try:
            self._relink(staged, removals)
        except OSError as error:
            raise Failure(f"Linking the copy failed: {reason(error)}") from None

    def _relink(self, staged: Sequence[Distribution], removals: Collection[str]) -> None:
        names = {*removals, *(found.name for found in staged)}
        wanted: dict[str, str | None] = {path: self._original(path) for path in self._changed}
        changes: dict[str, str | None] = dict.fromkeys(self._leaving(names))
        changes.update(pair for found in staged for pair in self._files(found).items())
        wanted.update(changes)
        self._changed.update(changes)
        for relative in sorted(wanted, reverse=True):  # a folder may give way to a file
            self._unlink(os.path.join(self._site, relative))
        for relative, source in wanted.items():
            if source:
                path = os.path.join(self._site, relative)
                os.makedirs(os.path.dirname(path), exist_ok=True)
                _link(source, path)
        self._changed = set(changes)

    def adopt(self, paths: Collection[str]) -> None:
        """Files that another hand will put in, and that the next `show` must take out again."""
        self._changed.update(os.path.relpath(path, self._site) for path in paths)

    def as_real(self, text: str) -> str:
        """With its paths as they would be in the real environment."""
        real = self._target
        for own, other in ((self._site, real.scheme["purelib"]), (self.prefix, real.prefix)):
            text = text.replace(own, other)
            text = text.replace(own.replace(os.sep, "/"), other.replace(os.sep, "/"))
        return text

    def lacks_files(self, name: str) -> bool:
        """Whether modules that its RECORD lists are gone."""
        mine = (found for found in distributions([self._site]) if found.name == name)
        paths = (path for found in mine for path in recorded(found) if is_inside(path, self._site))
        return any(not path.endswith(".pyc") and not os.path.exists(path) for path in paths)

    def _files(self, found: Distribution) -> dict[str, str]:
        paths = files_of(found, self._target.scheme["scripts"])
        start = len(os.path.join(found.site, ""))
        return {path[start:]: path for path in paths if is_inside(path, found.site)}

    def _leaving(self, names: Collection[str]) -> set[str]:
        """As in a real fix, a file stays if a distribution that stays lists it too."""
        paths = {p for found in self._present if found.name in names for p in self._files(found)}
        tops = {path.partition(os.sep)[0] for path in paths}
        for found in self._present if paths else ():
            record = "" if found.name in names else f"\n{found.read('RECORD')}"
            if any(f"\n{top}" in record for top in tops):
                paths.difference_update(self._files(found))
        return paths

    def _original(self, relative: str) -> str | None:
        paths = (os.path.realpath(os.path.join(site, relative)) for site in self._target.sites)
        return next(filter(os.path.isfile, paths), None)

    def _unlink(self, path: str) -> None:
        """With its bytecode and its emptied folders, which would import as namespace packages."""
        folder, name = os.path.split(path)
        doomed = [path]
        if name.endswith(".py"):
            cache = os.path.join(folder, "__pycache__")
            doomed += [os.path.join(cache, n) for n in names_in(cache) if n.startswith(name[:-2])]
        for one in doomed:
            with suppress(FileNotFoundError, NotADirectoryError):
                os.unlink(one)
        folder = os.path.dirname(doomed[-1])
        with suppress(OSError):
            while folder != self._site:
                os.rmdir(folder)
                folder = os.path.dirname(folder)

    def _lend(self, real: str, own: str) -> None:
        """The rest of the prefix: pip's settings, programs, and conda's libraries."""
        if real in (*self._target.sites, self._target.scheme["stdlib"]):
            return
        for name in set(names_in(real)).difference(_NOT_LENT):
            source, path = os.path.join(real, name), os.path.join(own, name)
            if is_folder(source) and is_folder(path):
                self._lend(source, path)
            elif not os.path.lexists(path):
                with suppress(OSError):  # Windows may allow no symbolic link
                    (os.link if os.name == "nt" and os.path.isfile(source) else os.symlink)(
                        source, path
                    )


def _make_venv(target: Target, prefix: str) -> str:
    settings = read_text(os.path.join(target.prefix, "pyvenv.cfg"))
    sees_system = re.search(r"(?im)^include-system-site-packages *= *true", settings)
    options = ("--without-pip", *(["--system-site-packages"] if sees_system else []))
    argv = (target.python, "-IBm", "venv", *options, prefix)
    Runner().run("Making a venv for the trials", argv)
    return os.path.join(
        prefix, *(("Scripts", "python.exe") if os.name == "nt" else ("bin", "python"))
    )


def _mirror(real: str, own: str, above: tuple[str, ...]) -> None:
    """A linked folder is followed, so that no folder of the twin leads out of it.

    What is there already came from a site that Python searches earlier, and stays.
    """
    taken = set(names_in(own))
    if not os.access(real, os.R_OK):
        return
    with os.scandir(real) as entries:
        for entry in (entry for entry in entries if entry.name not in taken):
            path = os.path.join(own, entry.name)
            source = os.path.realpath(entry.path) if entry.is_symlink() else entry.path
            if entry.is_file():
                _link(source, path)
            elif entry.is_dir() and not any(is_inside(os.path.join(a, ""), source) for a in above):
                os.mkdir(path)
                _mirror(source, path, (*above, source) if entry.is_symlink() else above)


def _link(source: str, path: str) -> None:
    try:
        os.link(source, path)
    except OSError:  # another file system, or another user's file
        os.symlink(source, path)
