"""Remembers what was read from files that have not changed since.

The cache may be corrupt, stale or read-only: all of that costs time and never changes an answer.
"""

import contextlib
import json
import os
import time
import zlib
from typing import Any, Callable, Dict, List, Optional, Sequence, Tuple, TypeVar, cast

from .files import Files

Value = TypeVar("Value")
# A file that changed this recently could change again without a new timestamp.
_SETTLE_SECONDS = 2.0


class Cache:
    def __init__(self, files: Files, path: Optional[str] = None, edition: str = "") -> None:
        """`edition` names the code that fills the cache; another edition's entries are dropped."""
        self._files, self._path, self._edition = files, path, edition.encode()
        self._stored = self._load()
        self._used: Dict[str, List[Any]] = {}
        self._stamps: Dict[str, Optional[str]] = {}
        self._has_news = False

    def get(self, key: str, paths: Sequence[str], read: Callable[[], Value]) -> Value:
        """`read()`, which must depend on these files alone and return JSON data."""
        stamp = self._joint_stamp(paths) if self._path else None
        if stamp is None:
            return read()
        entry = self._used.get(key) or self._stored.get(key)
        if not entry or entry[0] != stamp:
            entry = [stamp, read()]
            self._has_news = True
        self._used[key] = entry
        return cast(Value, entry[1])

    def get_tracked(self, key: str, read: Callable[[], Tuple[Value, List[str]]]) -> Value:
        """For a reading that learns as it goes which files and folders it depends on."""
        entry = self._stored.get(key)
        if not entry or entry[0] != self._joint_stamp(entry[2], absent="absent"):
            value, paths = read()
            entry = [self._path and self._joint_stamp(paths, absent="absent"), value, paths]
            if not entry[0]:
                return value
            self._has_news = True
        self._used[key] = entry
        return cast(Value, entry[1])

    def _joint_stamp(
        self, paths: Sequence[str], absent: Optional[str] = None
    ) -> Optional[List[int]]:
        stamps = [self._stamp(p) or (None if self._files.exists(p) else absent) for p in paths]
        if None in stamps:
            return None
        text = "\0".join([*paths, *cast(List[str], stamps)]).encode("utf-8", "backslashreplace")
        return [len(text), zlib.crc32(text), zlib.adler32(text)]

    def _stamp(self, path: str) -> Optional[str]:
        if path not in self._stamps:
            status = self._files.stat(path)
            self._stamps[path] = (
                f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
                if status and abs(time.time() - status.st_ctime) > _SETTLE_SECONDS
                else None
            )
        return self._stamps[path]

    def _checksum(self, body: bytes) -> bytes:
        return b"%d" % zlib.crc32(body, zlib.crc32(self._edition))

    def _load(self) -> Dict[str, List[Any]]:
        text = Files().text(self._path) if self._path else None
        checksum, _, body = (text or "").encode().partition(b"\n")
        return dict(json.loads(body.decode())) if body and checksum == self._checksum(body) else {}

    def save(self) -> None:
        """Keeps the entries of this run alone, so the file cannot grow without end."""
        if not self._path or not self._has_news:
            return
        body = json.dumps(self._used, separators=(",", ":")).encode()
        draft = f"{self._path}.{os.getpid()}"
        try:
            os.makedirs(os.path.dirname(self._path), exist_ok=True)
            with open(draft, "xb") as file:
                file.write(self._checksum(body) + b"\n" + body)
            os.replace(draft, self._path)
        except OSError:
            with contextlib.suppress(OSError):
                os.remove(draft)
