"""Bytecode shared between environments, so that torch is compiled once and not for each case.

uv installs hard links into its cache, so one source file has the same inode everywhere.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tools.differential.stacks import PYTHON

_SUFFIX = f".cpython-{PYTHON.replace('.', '')}.pyc"


def lend(store: Path, site: Path) -> None:
    stored = set(os.listdir(store))
    for key, compiled in _sources(site):
        if key in stored:
            os.makedirs(os.path.dirname(compiled), exist_ok=True)
            with suppress(FileExistsError):
                os.link(store / key, compiled)


def collect(store: Path, site: Path) -> None:
    for key, compiled in _sources(site):
        with suppress(FileExistsError, FileNotFoundError):
            os.link(compiled, f"{store}/{key}")


def _sources(site: Path) -> Iterator[tuple[str, str]]:
    """For each linked source file, its name in the store and the path of its bytecode."""
    for folder, _, names in os.walk(site):
        for name in names:
            if name.endswith(".py") and (stat := os.lstat(f"{folder}/{name}")).st_nlink > 1:
                key = f"{stat.st_ino}-{stat.st_mtime_ns}-{stat.st_size}"
                yield key, f"{folder}/__pycache__/{name[:-3]}{_SUFFIX}"
