"""Takes each saved snapshot for a node, named after its file."""

from __future__ import annotations

import os
from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from cudawhy.formats.text_file import read_text
from cudawhy.model.errors import InputError
from cudawhy.model.fleet import Node
from cudawhy.model.snapshot import Snapshot
from cudawhy.sources.saved import snapshot_data, snapshot_from_data


def list_files(paths: Sequence[str]) -> dict[str, str]:
    """Each file by its node's name, which is its path where two would share one."""
    files = list(dict.fromkeys(file for path in paths for file in _files_at(path)))
    stems = [os.path.basename(file).removesuffix(".json") for file in files]
    uses = Counter(stems)
    return {stem if uses[stem] == 1 else file: file for stem, file in zip(stems, files)}


def _files_at(path: str) -> list[str]:
    if not os.path.exists(path):
        raise InputError(f"{path}: no such file or folder")
    if not os.path.isdir(path):
        return [os.path.normpath(path)]
    names = [n for n in sorted(os.listdir(path)) if n.endswith(".json") and not n.startswith(".")]
    if not names:
        raise InputError(f"{path} holds no .json file")
    return [os.path.normpath(os.path.join(path, name)) for name in names]


def read(files: Mapping[str, str]) -> Iterator[Node]:
    """One unreadable file does not hide the others. Raises InputError if none can be read."""
    errors, reader = [], _Reader()
    for name, path in files.items():
        try:
            node = Node(name, "answered", reader.load(path))
        except InputError as error:
            errors.append(str(error))
            node = Node(name, "failed", why=str(error).removeprefix(f"{path}: "))
        yield node
    if len(errors) == len(files):
        raise InputError(errors[0])


class _Reader:
    """Decodes a list of packages once: it is most of a snapshot, and most nodes share theirs."""

    def __init__(self) -> None:
        self._recent: dict[str, deque[tuple[object, Any]]] = {
            field: deque(maxlen=8) for field in ("packages", "installed")
        }

    def load(self, path: str) -> Snapshot:
        data = snapshot_data(read_text(path), path)
        known = {
            field: records
            for field, recent in self._recent.items()
            for records in islice((r for listed, r in recent if listed == data.get(field, [])), 1)
        }
        rest = {field: value for field, value in data.items() if field not in known}
        snapshot = snapshot_from_data(rest, path)._replace(**known)
        for field in self._recent.keys() - known.keys():
            self._recent[field].appendleft((data.get(field, []), getattr(snapshot, field)))
        return snapshot
