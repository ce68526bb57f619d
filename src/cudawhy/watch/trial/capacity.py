"""How many processes may hold a framework at once."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_MOST = 4  # more would import the same dependencies again, and gain little
_BYTES_EACH = 1500 << 20


def workers_allowed() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, min(_MOST, cores or 1, *(free // _BYTES_EACH for free in _memory_limits())))


def _memory_limits() -> Iterator[int]:
    """The machine's free memory, and what a container or a job may have."""
    with suppress(OSError):
        for kilobytes in re.findall(r"MemAvailable: *(\d+)", Path("/proc/meminfo").read_text()):
            yield int(kilobytes) << 10
    groups = [Path("/")]
    with suppress(OSError):
        groups += map(Path, re.findall(r"(?m)^0::(/.*)", Path("/proc/self/cgroup").read_text()))
    for group in {folder for own in groups for folder in (own, *own.parents)}:
        for name in ("memory.max", "memory/memory.limit_in_bytes"):
            with suppress(OSError, ValueError):  # "max" is no limit
                yield int(Path(f"/sys/fs/cgroup{group}", name).read_text())
