"""The snapshots of the last good runs, in the user's state folder. They are snapshot files."""

from __future__ import annotations

import contextlib
import hashlib
import os
from collections.abc import Iterable
from typing import NamedTuple

from platformdirs import user_state_dir

from cudawhy.model.snapshot import Snapshot
from cudawhy.sources.saved import load_snapshot, snapshot_json
from cudawhy.store.atomic import write_atomically

_KEPT = 200


class GoodRun(NamedTuple):
    snapshot: Snapshot
    ended: float
    shares: str  # with the run that failed: its "command", its "program" or its "environment"

    def ran_the_same(self, files: Iterable[str]) -> bool:
        """Whether it was this program, with none of these files of it edited since."""
        return self.shares != "environment" and all(_modified(f) <= self.ended for f in files)


def remember(argv: list[str], snapshot: Snapshot) -> None:
    os.makedirs(_folder(), mode=0o700, exist_ok=True)
    text = snapshot_json(snapshot)
    for path in _paths(argv, snapshot):
        write_atomically(path, text)
    with contextlib.suppress(OSError):  # another run may be tidying too
        entries = sorted(os.scandir(_folder()), key=lambda entry: -entry.stat().st_mtime)
        for entry in entries[_KEPT:]:
            os.remove(entry.path)


def recall(argv: list[str], snapshot: Snapshot) -> GoodRun | None:
    """Raises InputError if the nearest one is damaged or from a newer cudawhy."""
    for nearness, path in zip(("command", "program", "environment"), _paths(argv, snapshot)):
        if os.path.exists(path):
            # After -c or -m, the next word is the program.
            is_other = nearness == "program" and argv[1:2] in (["-c"], ["-m"])
            return GoodRun(
                load_snapshot(path), _modified(path), "environment" if is_other else nearness
            )
    return None


def _modified(path: str) -> float:
    try:
        return os.stat(path).st_mtime
    except (OSError, ValueError):
        return 0.0


def _folder() -> str:
    return os.path.join(user_state_dir("cudawhy", appauthor=False), "runs")


def _paths(argv: list[str], snapshot: Snapshot) -> list[str]:
    """The nearest first: this very command, this program with other options, this environment."""
    folder = os.getcwd()
    prefix = snapshot.interpreter.prefix if snapshot.interpreter else ""
    keys = ([folder, *argv], [folder, "program", *argv[:2]], ["environment", prefix])
    names = (hashlib.sha256(os.fsencode("\0".join(key))).hexdigest()[:24] for key in keys)
    return [os.path.join(_folder(), f"{name}.json") for name in names]
